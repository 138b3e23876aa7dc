"""One round of reviewers on the run's unpushed draft."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from pipeline_worker.agents.roster import Choice
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.git.diff import FileDiff
from pipeline_worker.model import Value
from pipeline_worker.text.markdown import listed
from pipeline_worker.text.wording import counted, cut_middle, paragraphs
from workers.context import Context
from workers.review.background import finding_row
from workers.review.findings import Finding, placed
from workers.review.packing import Pack, Room, pack
from workers.review.plan import BACKGROUND_SHARE
from workers.review.reading import FIND
from workers.review.selection import Selection
from workers.review.turns import get_prompt, put_prompt, reliable
from workers.steps.checkout import current_commit
from workers.steps.drafts import last_words
from workers.steps.sections import section
from workers.tasks.risk import QUICK, reviewers, swarm_for
from workers.tasks.values import MorePasses, ReviewLoop, ReviewRules

CALLS_PER_GRANTED_PASS = 2
# With no example of the JSON, which an agent that echoed its prompt would give back as a clean review.
ANSWER = "Answer with the JSON object even if you find nothing: prose alone does not count as a review."
NOT_UNDERSTOOD = (
    "The reviewer did not answer with the JSON object that I asked for, "
    'which is `{"findings": []}` when nothing is wrong.'
)
RECHECK = (
    "Blockers from the last round, with the fixer's answers. Report again each one that the code still has. "
    "Under `fixed`, list those that it no longer has, or that the fixer has shown to be wrong"
)


class Brief(Value):
    """What one reviewer is to read in one turn."""

    round: int
    reviewer: str
    prompt: str
    """The key of its blob."""
    paths: tuple[str, ...]
    recheck: tuple[str, ...] = ()
    """The keys of the blockers that the prompt asks about, in its order."""


class Opinion(Value):
    round: int
    findings: tuple[Finding, ...] = ()
    rechecked: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    problem: str = ""
    """Why the brief does not count as read."""


def rules_of(context: Context) -> ReviewRules:
    return context.latest(ReviewRules) or ReviewRules(verify=None)


@action("plan-reviewers", slow=True)
async def plan_reviewers(context: Context, arguments: Arguments) -> Done:
    """Chooses the reviewers for the next round of the review loop, and what each is to read."""
    rules, loop = rules_of(context), _next_round(context)
    files = await _to_read(context, loop)
    room = await FIND.room(context, [file.path for file in files], Choice(rules.agent, rules.model))
    share = room // BACKGROUND_SHARE
    packs, unread = await asyncio.to_thread(
        pack, files, _room_for_diff(context, room - 3 * share, len(files))
    )
    names = (
        await asyncio.to_thread(swarm_for, files, rules.hints) if rules.swarm and not loop.read else [QUICK]
    )
    doubt = f"Too large to read: {listed(list(unread))}." if unread else ""
    if rules.calls is not None:
        left = rules.calls + CALLS_PER_GRANTED_PASS * (loop.allowed - rules.passes) - loop.calls
        if len(packs) > left:
            packs, doubt = packs[:left], _too_large(rules.calls)
        # Each pass that may follow needs a call to recheck it.
        names = names[: max(1, (left - (loop.allowed - loop.passes)) // max(1, len(packs)))]
    briefs = [await _brief(context, loop, name, own, packs, share) for name in names for own in packs]
    ran = tuple(dict.fromkeys([*loop.reviewers, *(brief.reviewer for brief in briefs)]))
    loop = replace(loop, calls=loop.calls + len(briefs), reviewers=ran, doubt=doubt)
    note = f"Reviewing {counted(len(files), 'file')}: {', '.join(names)}." if briefs else ""
    return Done("done", loop, *briefs, note=note)


def _too_large(calls: int) -> str:
    return (
        f"{counted(calls, 'reviewer call')} cannot cover the change. Split it, or raise `review.turn_chars`."
    )


def _next_round(context: Context) -> ReviewLoop:
    rules, loop = len(context.all(ReviewRules)), context.latest(ReviewLoop)
    granted = sum(grant.count for grant in context.all(MorePasses))
    if loop is None or loop.rules != rules:
        loop = ReviewLoop(rules, earlier_grants=granted if loop else 0)
    elif loop.clean or loop.reason:
        # The caller has sent a loop that had ended round again, so the same blockers get another try.
        loop = replace(loop, clean=False, reason="", problem="", tried=(), replies=(), edited=False)
    allowed = rules_of(context).passes + granted - loop.earlier_grants
    return replace(loop, allowed=allowed, round=len(context.all(ReviewLoop)))


async def change_under_review(context: Context) -> list[FileDiff]:
    fetched, tip = await context.code.fetch(), current_commit(context)
    since = rules_of(context).since or await context.code.base()
    return await context.once(
        ("draft diff", since, tip), lambda: fetched.clone.diff(since, tip, attributes=fetched.default)
    )


async def _to_read(context: Context, loop: ReviewLoop) -> list[FileDiff]:
    """After a full reading, only the files that have changed since, and those of the blockers."""
    selection, tip = Selection(context.config), current_commit(context)
    every = await change_under_review(context)
    # Lock files and the like are left out, but never so that nobody reads the change at all.
    files = [file for file in every if not selection.why_left_out(file)] or every
    if not loop.read:
        return files
    changed = {file.path for file in await (await context.code.clone()).diff(loop.read, tip)}
    argued = any(one.blocker.path and one.verdict in ("disputed", "already-resolved") for one in loop.replies)
    if not changed and not argued:
        return []
    wanted = changed | {one.path for one in loop.remaining}
    # A fix may be to undo a file, which leaves only the rest of the change to judge it by.
    return [file for file in files if file.path in wanted] or files


def _room_for_diff(context: Context, chars: int, files: int) -> Room:
    rules = rules_of(context)
    agent = context.services.agents.settings_for(
        "review", context.subject.repo.path, Choice(rules.agent, rules.model)
    )
    return Room(chars, agent.files_per_turn or files, context.config.review.max_chars)


async def _brief(
    context: Context, loop: ReviewLoop, reviewer: str, own: Pack, packs: Sequence[Pack], share: int
) -> Brief:
    def home(finding: Finding) -> Pack:
        return next((one for one in packs if finding.path in one.paths), packs[0])

    recheck = [one for one in loop.remaining if one.path and home(one) is own]
    said = {one.blocker.key: f"\n   The fixer: {one.verdict}. {one.reason}" for one in loop.replies}
    rows = (
        f"{number}. {finding_row(one)}\n   {one.body}{said.get(one.key, '')}"
        for number, one in enumerate(recheck, 1)
    )
    rules = rules_of(context)
    prompt = paragraphs(
        f"## Your part in this review: {reviewer}\n\n{reviewers()[reviewer].focus}",
        ANSWER,
        section("What the change is meant to do", cut_middle(paragraphs(rules.goal, rules.hints), share)),
        section(RECHECK, cut_middle("\n".join(rows), share)),
        *own.sections,
    )
    keys = tuple(one.key for one in recheck)
    return Brief(loop.round, reviewer, await put_prompt(context, prompt), tuple(own.paths), keys)


@action("review-draft", slow=True)
async def review_draft(context: Context, arguments: Arguments) -> Done:
    """One reviewer's turn. One that crashes parks the run, so that nothing goes on without it."""
    brief, rules = context.need(Brief), rules_of(context)
    prompt = await get_prompt(context, brief.prompt)
    result = await FIND.put(context, prompt, brief.paths, Choice(rules.agent, rules.model))
    answer = reliable(result)
    if isinstance(answer, str):
        answer = answer if result.truncated else NOT_UNDERSTOOD
        said = f" It said: {last_words(result.text)}" if result.answer is None and result.text.strip() else ""
        return Done("done", Opinion(brief.round, problem=answer + said), note=f"{brief.reviewer}: {answer}")
    files = {file.path: file for file in await change_under_review(context)}
    findings = tuple(placed(reported, files, current_commit(context)) for reported in answer.findings)
    problem = "" if answer.complete else "A reviewer said that it did not get through the diff."
    if answer.steered:
        problem = "A reviewer said that the change tries to dictate its own review."
    fixed = tuple(key for number, key in enumerate(brief.recheck, 1) if number in answer.fixed)
    opinion = Opinion(brief.round, findings, () if problem else brief.recheck, fixed, problem)
    return Done("done", opinion, note=f"{brief.reviewer}: {counted(len(findings), 'finding')}.")
