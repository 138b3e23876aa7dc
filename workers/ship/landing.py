"""The decisions between the service's own workflows, which take an open change to its merge."""

import asyncio

from msgspec.structs import replace

from pipeline_worker.engine.action import Action, Arguments, Done, Wait, action
from pipeline_worker.engine.run import Run
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.git import transport
from pipeline_worker.model import Value
from pipeline_worker.settings.patterns import touches
from pipeline_worker.standing import Status
from pipeline_worker.text.markdown import link
from pipeline_worker.text.wording import counted
from workers.branches import messages
from workers.branches.merge import Green, cancel_merge
from workers.ci.diagnosis import Diagnosis
from workers.ci.receipt import report_ci
from workers.ci.watch import read_ci, wait_on_ci
from workers.context import Context
from workers.review.scope import Scope
from workers.ship.committing import as_the_users
from workers.ship.home import home_of, share
from workers.ship.kept import discard, keep, kept_folder, mark_taken, with_mending
from workers.ship.publishing import upload_large_files
from workers.ship.replay import by_hand
from workers.ship.values import Landed, Mended, OwnWork, Shipment, UsersHead
from workers.steps.drafts import make_draft
from workers.steps.propose import Opened
from workers.steps.push import Pushed, must_sign
from workers.steps.report import Told
from workers.values import Attempts, Draft, Head, Seen

CI_START_SECONDS = 60
CHECK_SECONDS = 20
MERGE_SECONDS = 60
CI_FILES = (
    *("/.github/workflows/*.yml", "/.github/workflows/*.yaml", "/.gitlab-ci.yml", "/.circleci/config.yml"),
    *("/Jenkinsfile", "/.travis.yml", "/azure-pipelines.yml", "/.buildkite/", "/.drone.yml"),
)


class Unsettled(Value):
    """The lane's note that our comment tells of trouble, so a later run owes it the ending."""


@action("begin-landing", "ready", "review", "mended")
async def begin_landing(context: Context, arguments: Arguments) -> Done:
    """Starts from the branch's head, with fresh attempts and whatever the user has mended."""
    published = context.need(UsersHead)
    if not context.run.restarts:
        context.lane.forget(Attempts)
    branch, _ = await asyncio.gather(
        context.forge.branch(context.change.branch), cancel_merge.perform(context, arguments)
    )
    head = branch.head if branch else context.head  # a change shows a push only after a while
    context.run.record("based", [Head(head), Draft(head)], context.now())
    home, mending = await home_of(context), await with_mending(context, head)
    if mending and mending[0] != await home.clone.tree(head):
        return await _commit_mending(context, *mending)
    mended = (mending or ())[1:]
    if not published.review or context.latest(Scope) or context.run.restarts:
        return Done("ready", *mended)
    return Done("review", *mended, Scope(published.touched, threads=False, approves=False))


async def _commit_mending(context: Context, tree: str, mended: Mended) -> Done:
    home = await home_of(context)
    work = OwnWork(await home.clone.stand_in(tree, context.head), context.head, context.head)
    await share(context, work.commit)
    await upload_large_files(home, work)
    draft = replace(await make_draft(context, tree, "mend by hand"), in_context="")
    return Done("mended", work, draft, mended, note="Took in your edits from the kept checkout.")


async def _conflicts(context: Context) -> bool:
    """The forge's answer lags behind a push, so git has the last word."""
    return context.change.conflicts is not False and await context.code.conflicts()


@action("await-ci-start", "found", "conflicts", "none")
async def await_ci_start(context: Context, arguments: Arguments) -> Done | Wait:
    """Waits for a pipeline to appear, which on GitHub none does while there are conflicts."""
    await mark_taken(context)
    await context.confirm_head()
    if await _conflicts(context):
        return Done("conflicts", note=f"It conflicts with {context.change.target}.")
    ci, deadline = await read_ci(context), context.run.since + CI_START_SECONDS
    if ci.state != "none" and not ci.outside_only:
        return Done("found")
    expected = touches(CI_FILES, await (await home_of(context)).clone.files(context.head))
    if ci.state != "none" and (not expected or context.now() >= deadline):
        return Done("found")
    if expected:
        return wait_on_ci(context, note="Waiting for CI to start.")
    if context.now() < deadline:
        return Wait(
            deadline, note=f"There is no CI file. Waiting {CI_START_SECONDS} s in case CI starts anyway."
        )
    status = messages.not_merged("no CI has run on it, and I merge only what is green")
    return Done("none", Landed("unchecked", context.head), status)


async def _squashable(context: Context) -> bool:
    published = context.need(UsersHead)
    if not (context.services.settings.local.squash_commits and published.squashable):
        return False
    clone, base = await context.code.clone(), await context.code.base()
    commits = {entry.sha for entry in await clone.log(base, context.head)}
    ours = {entry.sha for entry in await clone.log(base, published.commit)}
    ours.update(pushed.commit for pushed in context.all(Pushed))
    return len(commits) > 1 and commits <= ours and not await must_sign(context)


@action("squash-commits")
async def squash_commits(context: Context, arguments: Arguments) -> Done:
    """Collapses the run's own commits into one, if the user has asked for that."""
    if not await _squashable(context):
        return Done()
    clone, base, head = await context.code.clone(), await context.code.base(), context.head
    if (draft := context.draft) is None:
        await (await home_of(context)).clone.fetch(head)
        message = (await clone.log(base, context.need(UsersHead).commit))[-1].message
        tree = await clone.tree(head)
        commit = await clone.commit(tree, [base], message, await context.forge.identity())
        bundle = await context.services.records.put_blob(await clone.bundle(commit, [base]))
        draft, _ = await as_the_users(
            context, Draft(head, commit, tree, bundle, message=message), base, message
        )
        context.run.record("squashing", [draft], context.now())
        await context.save()  # so that after a crash the new head is known as ours
    if await context.confirm_head() == head:
        git = await clone.objects.having(draft.commit)
        await transport.push(git, context.forge.remote, draft.commit, context.change.branch, head)
    note = f"Squashed the commits into {draft.commit[:7]}."
    return Done("done", replace(context.need(UsersHead), commit=draft.commit), Head(draft.commit), note=note)


@action("choose-merge", "merge", "conflicts", "squash", "leave")
async def choose_merge(context: Context, arguments: Arguments) -> Done | Wait:
    """CI is green. Merges only a head that the user or this run pushed."""
    await context.confirm_head()
    if await _conflicts(context):
        return Done("conflicts", note=f"It conflicts with {context.change.target}.")
    if await _squashable(context):
        return Done("squash")
    if context.change.conflicts is None and context.now() < (deadline := context.run.since + CHECK_SECONDS):
        return Wait(deadline)  # asked too early, a forge puts off or refuses a merge that it could make
    head, published = context.head, context.need(UsersHead)
    ours = head == published.commit or (
        not context.run.restarts and any(pushed.commit == head for pushed in context.all(Pushed))
    )
    if not context.services.settings.local.auto_merge:
        text = f"**CI passes on {head[:7]}.** Merging is up to you, as `local.auto_merge` is off."
    elif not ours:
        text = (
            f"**CI passes on {head[:7]}, but I have not merged it:** somebody else pushed while I watched. "
            "Look at their commit; `pipeline-worker resume` then merges it."
        )
    else:
        return Done("merge", Seen(context.change, None, 0))
    return Done("leave", Landed("green", head), Status(text))


@action("await-merge")
async def await_merge(context: Context, arguments: Arguments) -> Done | Wait:
    """Gives an auto-merge or a queue a little time."""
    change, head = await context.forge.change(context.change.number), context.head
    name = link(context.forge.dialect.reference(change.number), change.url)
    if change.state == "merged":
        return Done("done", Landed("merged", head), Status(f"**Merged** {name} at {head[:7]}."))
    asked = context.latest(Green) and any(record.outcome == "merged" for record in context.run.history)
    if not asked or change.state != "open":
        return Done("done", Landed("green", head))
    if context.now() < (deadline := context.run.since + MERGE_SECONDS):
        return Wait(deadline, note="Waiting for the forge to merge it.")
    text = (
        f"**CI passes on {head[:7]}.** {context.forge.dialect.name} will merge {name} once its rules are met."
    )
    return Done("done", Landed("scheduled", head), Status(text))


async def bound_conflicts(context: Context, action: Action[Context]) -> None:
    """Conflicts have a count of their own."""
    if action.name == "resolve-conflicts" and context.latest(Shipment):
        most = context.services.settings.local.max_fix_attempts
        if context.run.visits.get(context.run.step, 0) >= most:
            used = f"I have used {most} of {counted(most, 'attempt')}, and conflicts remain"
            raise NeedsPerson(f"{used}." if context.subject.number else by_hand(used))


@action("report-shipping")
async def report_shipping(context: Context, arguments: Arguments) -> Done:
    """Keeps a checkout if the run needs its user."""
    if context.run.state in ("failed", "parked") and (work := context.latest(OwnWork)):
        await keep(context, work.commit)
    elif context.run.state == "done" and not context.latest(Opened):
        await discard(
            (await home_of(context)).place, kept_folder(context.services.settings, context.need(Shipment))
        )
    return Done()


def in_review(run: Run) -> bool:
    return run.step.startswith("review.")


@action("report-landing")
async def report_landing(context: Context, arguments: Arguments) -> Done:
    """Comments only on trouble. A change that goes straight through gets no word from us."""
    stuck = context.run.state in ("failed", "parked") and not in_review(context.run)
    try:
        if stuck or context.latest(Diagnosis) or context.latest(Told) or context.note(Unsettled):
            await report_ci.perform(context, arguments)
            context.keep(Unsettled())
        if context.run.state == "done":
            context.forget(Unsettled)
    finally:
        if stuck:
            await keep(context, context.head)
    return Done()
