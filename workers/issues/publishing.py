"""Puts a validated change before people, with our evidence, or parks it with the reason."""

from msgspec.structs import replace

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.errors import NotNow
from pipeline_worker.model import Change
from pipeline_worker.standing import Result, Status
from pipeline_worker.text.markdown import bullets, code, inline
from pipeline_worker.text.wording import counted, paragraphs
from workers.context import Context
from workers.issues import messages
from workers.issues.building import is_documented, is_sound
from workers.issues.controls import Authorized
from workers.issues.display import call_people, set_stage
from workers.issues.reading import kept, next_look, number_of
from workers.issues.values import CONCLUDE, IssueChange, IssueText
from workers.runs import active_runs
from workers.steps.checks import project_checks
from workers.steps.holds import Hold, hold, this_visit
from workers.steps.propose import Opened, ProposalArguments, open_change
from workers.tasks.messages import evidence_text, review_text
from workers.tasks.reviewing import change_under_review
from workers.tasks.values import Evidence, Implemented, MorePasses, ReviewLoop
from workers.values import Draft, Head

MOST_FILES_LISTED = 10
MOVED = "The branch has moved, so I validate what it holds now."
OVERTAKEN = "The branch has moved before I could push, so I make the change again on top."


async def open_change_of(context: Context, published: IssueChange) -> Change:
    """With the branch's head, which the change shows only some time after a push."""
    change = await context.forge.change(published.number)
    if change.state != "open":
        await context.start(CONCLUDE, context.subject)
        raise NotNow("", next_look(context))
    branch = await context.forge.branch(published.branch)
    if branch is None or branch.head == change.head:
        return change
    return replace(change, head=branch.head, conflicts=None)


def take_up(context: Context, published: IssueChange, change: Change) -> Done:
    context.keep(replace(published, head=change.head, validated=False))
    return Done("moved", Head(change.head), Draft(change.head), note=MOVED)


@action("publish-change", "published", "moved", "overtaken", "withheld")
async def publish_change(context: Context, arguments: Arguments) -> Done | Wait:
    """Pushes the work and opens its change, unless it is oversized or the branch has moved."""
    published, draft, pushed = context.note(IssueChange), context.draft, context.latest(Opened)
    if published:
        change = await open_change_of(context, published)
        if change.head != published.head and not await context.is_draft(change.head):
            moved = take_up(context, published, change)
            # A reviewer finds its blockers again, but nobody would miss what the issue's new text asked for.
            unpushed = context.latest(Implemented) and not pushed
            return Done("overtaken", *moved.outputs, note=OVERTAKEN) if unpushed else moved
        if draft is None or (pushed and pushed.source == draft.commit):
            return Done("published")
    if draft:
        await _require_size(context, draft)
    unsound = not is_sound(context) or _lacks_commands(context)
    result = await open_change.perform(context, ProposalArguments(draft=unsound))
    if isinstance(result, Wait):
        return result
    opened = next((one for one in result.outputs if isinstance(one, Opened)), None)
    if opened is None:
        return Done("withheld", Status(messages.NO_CHANGE), *result.outputs, note=result.note)
    published = published or IssueChange(opened.number, opened.branch, "", held_as_draft=unsound)
    built = context.need(IssueText).wish if context.latest(Implemented) else published.built
    context.keep(replace(published, head=opened.commit, built=built))
    return Done("published", *result.outputs, note=result.note)


async def _require_size(context: Context, draft: Draft) -> None:
    files = sorted(await change_under_review(context), key=lambda file: -file.added)
    added, most = sum(file.added for file in files), context.config.issues.added_lines
    if added > most and Authorized(draft.commit) not in context.all(Authorized):
        largest = bullets([f"{code(file.path)}: {file.added:,}" for file in files], MOST_FILES_LISTED)
        problem = (
            f"Commit {draft.commit[:7]} adds {added:,} lines, and `issues.added_lines` allows {most:,}. "
            f"I have not pushed it. By file:\n\n{largest}"
        )
        raise hold(context, Hold(problem, "authorize-oversized", draft.commit, "publish exactly that commit"))


@action("judge-change", "passed", "again", "moved")
async def judge_change(context: Context, arguments: Arguments) -> Done:
    """Publishes the evidence on the change, and parks unless it passes and no blocker is left."""
    published, loop = kept(context, IssueChange), context.need(ReviewLoop)
    change = await open_change_of(context, published)
    if change.head != published.head:
        return take_up(context, published, change)
    await context.writes.ensure_comment(change.number, "evidence", _evidence(context, published.head))
    name, released = context.forge.dialect.reference(change.number), this_visit(context.run, Hold)
    if this_visit(context.run, MorePasses):
        return Done("again")
    if loop.reason == "exhausted":
        problem = f"{name} has had its {counted(loop.allowed, 'review round')}. {_left(context)}"
        raise hold(context, Hold(problem, "add-review-rounds", "2", "go on with that many more"))
    if loop.remaining and released:
        return Done("again")
    if loop.remaining:
        problem = f"{name} is not ready: a round of fixes made no headway. {_left(context)}"
        raise hold(context, Hold(problem, effect="try again"))
    # A person who has once done without commands is not asked again at every push.
    if not is_sound(context) or (_lacks_commands(context) and published.held_as_draft):
        if not released:
            await set_stage(context, "validating")
            raise hold(context, _unverified(context, name))
        if await _commands_have_changed(context):
            return Done("moved", note="The verify commands have changed, so I validate it again.")
    if loop.doubt:
        await call_people(context, f"inconclusive:{change.number}", messages.inconclusive(name))
    if published.held_as_draft and change.draft:
        await context.forge.set_draft(change, False)
    documented = published.documented or is_documented(context)
    context.keep(replace(published, validated=True, documented=documented, held_as_draft=False))
    return Done("passed", Result("proposed"), note=f"{name} is ready for people.")


def _lacks_commands(context: Context) -> bool:
    """An empty `issues.verify` says that the project wants none."""
    return not context.need(Evidence).results and context.config.issues.verify != []


async def _commands_have_changed(context: Context) -> bool:
    if (commands := context.config.issues.verify) is None:
        commands = [check.command for check in await project_checks(context)]
    return commands != [one.command for one in context.need(Evidence).results]


def _unverified(context: Context, name: str) -> Hold:
    unrun = [one for one in context.need(Evidence).results if one.state != "passed"]
    why = (
        f"I could not run {code(unrun[0].command)} ({unrun[0].reason.rstrip('.')})"
        if unrun
        else "no verify command is set, and I could detect none"
    )
    problem = (
        f"{name} has no passing evidence: {why}. "
        "You can name commands under `issues.verify` in `.pipeline-worker.yml`, on the default branch."
    )
    return Hold(problem, effect="run the commands if they have changed, or else hand it to people unverified")


@action("notice-push")
async def notice_push(context: Context, arguments: Arguments) -> Done:
    """Releases a run that is parked at its verdict on a commit which a writer has since pushed over."""
    published = context.note(IssueChange)
    branch = published and await context.forge.branch(published.branch)
    if published and branch and branch.head != published.head:
        for run in active_runs(context.lane, context.subject):
            if run.state == "parked" and run.workflow.step(run.step).uses == judge_change.name:
                run.resume(context.now())
    return Done()


def _left(context: Context) -> str:
    remaining = context.need(ReviewLoop).remaining
    findings = sum(bool(one.path) for one in remaining)
    parts = [
        f"the reviewer still has {counted(findings, 'blocker')}" * bool(findings),
        "a verify command fails" * (findings < len(remaining)),
    ]
    left = " and ".join(filter(None, parts)).capitalize()
    return f"{left}; my comment there has the details. If you push to it, I validate it afresh."


def _evidence(context: Context, commit: str) -> str:
    evidence, loop = context.need(Evidence), context.need(ReviewLoop)
    if not evidence.results:
        verified = messages.NOTHING_TO_VERIFY
    elif evidence.passed:
        verified = f"**Every verify command passes on {commit[:7]}.** I ran them myself."
    else:
        verified = f"**There is no passing evidence for {commit[:7]}.**"
    reviewed = review_text(loop)
    if loop.reason == "unverified":  # which the lines above have said, and a person may let pass
        reviewed = "**The reviewer has no blocker.**"
    if loop.reason == "inconclusive":  # which holds nothing up here, as a person reviews it next
        reviewed = f"**Nobody has vouched for the code.** {inline(loop.problem, 1200)}"
    where = f"How it goes on is said on #{number_of(context)}, which is where I take the command." * (
        not is_sound(context)
    )
    return paragraphs(verified, evidence_text(evidence), reviewed, where)
