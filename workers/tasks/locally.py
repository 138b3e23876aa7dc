"""A task list on the command line: the user's repository before the run, and their branch after it."""

from collections.abc import Sequence
from pathlib import Path

from pipeline_worker.engine.run import Run
from pipeline_worker.errors import BadInput
from pipeline_worker.model import Value
from pipeline_worker.standing import Title
from pipeline_worker.store.lane import subject_of
from workers.local.local import Local
from workers.local.outcome import Outcome
from workers.local.place import Place
from workers.steps.propose import Opened
from workers.tasks.report import opened_for_draft
from workers.tasks.values import TaskPlan
from workers.values import Draft, Head

WORKFLOW = "tasks"


async def carry_through(
    local: Local, plan: TaskPlan, file: Path, *, base: str, resume: bool | None, earlier: Sequence[Run]
) -> Outcome:
    """An unfinished run of this list goes on, unless `resume` is False. True retries a blocked one too."""
    same = (run for run in earlier if run.latest(TaskPlan) == plan and base in ("", subject_of(run).branch))
    last = next(same, None)
    if last and not last.ended and resume is not False:
        return await local.resume(last.id)
    if resume:
        if last and last.state == "failed":
            return await local.resume(last.id)
        raise BadInput("No run of this task list is unfinished or blocked. Leave out --resume.")
    await _require_clean(local.place, file)
    inputs: list[Value] = [plan, local.request("run"), Title(plan.pr_title)]
    if unpushed := await _unpushed_tip(local.place, plan.parent_branch, earlier):
        await local.bring(unpushed)
        inputs.append(Head(unpushed))
    if last and not last.ended:
        await local.stop(last.id)
    return await local.start(WORKFLOW, await local.work_subject(base), *inputs)


async def _require_clean(place: Place, file: Path) -> None:
    listing = await place.git("status", "--porcelain", "-z", "--untracked-files=no", "--no-renames")
    changed = [entry[3:] for entry in listing.decode(errors="replace").split("\0") if entry]
    if dirty := [name for name in changed if place.root / name != file.resolve()]:
        raise BadInput(
            f"{place.root} has uncommitted changes, such as to {dirty[0]}, which the tasks would not see. "
            "Commit or stash them."
        )


async def _descends(place: Place, commit: str, ancestor: str) -> bool:
    return not (await place.attempt("merge-base", "--is-ancestor", ancestor, commit)).status


def _left_by(runs: Sequence[Run], commit: str) -> Run | None:
    """The run that made this commit and never pushed it."""
    return next(
        (
            run
            for run in runs
            if not run.latest(Opened) and any(one.commit == commit for one in run.all(Draft))
        ),
        None,
    )


async def _unpushed_tip(place: Place, branch: str, earlier: Sequence[Run]) -> str:
    """The user's own commits on the branch are built on. What a blocked run left there is done afresh."""
    if (tip := await place.commit_at(f"refs/heads/{branch}")) and (blocked := _left_by(earlier, tip)):
        tip = blocked.all(Head)[-1].sha
    if not tip or not await place.line("rev-list", "-n1", tip, "--not", f"--remotes={place.remote_name}"):
        return ""
    theirs = await place.commit_at(f"refs/remotes/{place.remote_name}/{branch}")
    if theirs and not await _descends(place, tip, theirs):
        raise BadInput(f"Your {branch} and {place.remote_name}'s have diverged. Merge or rebase it first.")
    return tip


async def leave_on_branch(local: Local, run: Run, branch: str, earlier: Sequence[Run]) -> str:
    """Bring the run's commits to the user's own branch. Returns why they are not there, if they are not."""
    place, draft, opened = local.place, run.latest(Draft), opened_for_draft(run)
    if draft is None or not draft.commit:
        return ""
    commit = opened.commit if opened else draft.commit
    async with local.services.git.open(local.repo.key, local.forge.remote) as clone:
        await clone.unbundle(await local.services.records.blob(draft.bundle))
        source = await clone.objects.having(commit)
        fetch = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", str(source.folder), commit)
        result = await place.attempt("-c", "protocol.version=2", "-c", "protocol.file.allow=always", *fetch)
    if not result.status:
        if opened:
            await place.git("update-ref", f"refs/remotes/{place.remote_name}/{branch}", commit)
        tip = await place.commit_at(f"refs/heads/{branch}")
        if tip and not _left_by(earlier, tip) and not await _descends(place, commit, tip):
            return f"Your local {branch} has other commits, so I left it as it is. Mine end at {commit[:12]}."
        # `--keep` stops sooner than lose an uncommitted edit.
        move = (
            ("reset", "--keep", commit) if place.branch == branch else ("branch", "-f", "--", branch, commit)
        )
        result = await place.attempt(*move)
    return f"I could not update your local {branch}: {' '.join(result.stderr.split())}" * bool(result.status)
