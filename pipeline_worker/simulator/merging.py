"""Branch rules, merging, auto-merge, and the merge queue or train."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from pipeline_worker.simulator.accounts import Account, Role, at_least
from pipeline_worker.simulator.gitstore import NO_COMMIT
from pipeline_worker.simulator.markup import closed_by

if TYPE_CHECKING:
    from pipeline_worker.simulator.changes import Change
    from pipeline_worker.simulator.ci import Pipeline
    from pipeline_worker.simulator.repository import Repository

Method = Literal["merge", "squash", "rebase"]
Obstacle = Literal[
    "closed", "draft", "conflict", "ci_running", "ci_failed", "approvals", "threads", "unsigned"
]


@dataclass(frozen=True)
class Protection:
    checks: tuple[str, ...] = ()
    """Jobs that must pass. GitLab has no such list: any name makes it require the whole pipeline."""
    approvals: int = 0
    resolved_threads: bool = False
    dismiss_stale: bool = False
    signed: bool = False
    queue: bool = False
    merge_role: Role = "maintain"
    """The least role that GitLab lets merge; `none` is "No one"."""
    ruleset: bool = True
    """GitHub shows rulesets to any reader, but classic protection in full only to administrators."""


@dataclass(frozen=True)
class Order:
    user: Account
    method: Method
    sha: str


def _ci_obstacle(change: Change, checks: tuple[str, ...]) -> Obstacle | None:
    if change.forge.name == "gitlab":
        states: list[str] = [change.ci_state]
    else:
        jobs = {job.name: job.state for pipeline in change.pipelines for job in pipeline.jobs}
        states = [jobs.get(name, "queued") for name in checks]
    if {"failed", "cancelled"} & set(states):
        return "ci_failed"
    return None if set(states) == {"passed"} else "ci_running"


def obstacle(change: Change) -> Obstacle | None:
    """The first thing that stands in the way of a merge."""
    rules = change.repo.protection(change.target) or Protection()
    unsigned = any(commit.sha not in change.forge.signed for commit in change.revision.commits)
    unresolved = any(thread.resolvable and not thread.resolved for thread in change.discussions)
    tests: list[tuple[object, Obstacle | None]] = [
        (change.state != "open", "closed"),
        (change.draft, "draft"),
        (change.conflicts, "conflict"),
        (rules.checks, _ci_obstacle(change, rules.checks)),
        (len(change.approvals) < rules.approvals, "approvals"),
        (rules.resolved_threads and unresolved, "threads"),
        (rules.signed and unsigned, "unsigned"),
    ]
    return next((reason for applies, reason in tests if applies and reason), None)


def has_queue(change: Change) -> bool:
    return (change.repo.protection(change.target) or Protection()).queue


async def merged_commit(change: Change, user: Account, method: Method = "merge") -> str:
    """What the target would become. No ref points to it yet."""
    at, git = change.revision, change.repo.git
    if at.merged_tree is None:
        raise ValueError(f"{change} conflicts with its target, so it cannot be merged")
    if method == "rebase" and at.base == at.start:
        return at.head
    if method == "merge":
        message, parents = f"Merge branch '{change.branch}' into '{change.target}'\n", [at.start, at.head]
    else:
        message, parents = f"{change.title}\n", [at.start]
    sha = await git.commit(user, message, parents, {}, at.merged_tree)
    change.forge.signed.add(sha)
    await git.resolve(sha)
    return sha


async def merge(change: Change, user: Account, method: Method, sha: str = "") -> None:
    repo = change.repo
    async with repo.merging:
        if change.state != "open":
            return
        # A push to the target may land while the commit is being made.
        start = change.revision.start
        while not sha or start != repo.head(change.target):
            await change.follow_target()
            start = change.revision.start
            sha = await merged_commit(change, user, method)
        change.state, change.closed_at = "merged", change.forge.now()
        change.merged, change.auto_merge = Order(user, method, sha), None
        await repo.move_branch(user, change.target, sha)
        change.tell(user, "closed")
    if change.target == repo.default_branch:
        await repo.close_issues(user, closed_by(change.description, repo.forge.name, markdown=True))


async def schedule(change: Change, user: Account, method: Method) -> None:
    change.auto_merge = Order(user, method, change.head)
    change.tell(user, "auto_merge_enabled")


def cancel_auto_merge(change: Change, user: Account) -> None:
    if change.auto_merge:
        change.auto_merge = None
        change.tell(user, "auto_merge_disabled")


async def advance(change: Change) -> None:
    """Carry out an auto-merge whose conditions are now met."""
    order = change.auto_merge
    if not order or obstacle(change):
        return
    if change.forge.name == "gitlab" and change.ci_state not in ("passed", "none"):
        return
    if has_queue(change):
        await enqueue(change, order.user)
    else:
        await merge(change, order.user, order.method)


def after_push(change: Change, pusher: Account) -> None:
    # GitHub keeps auto-merge on when a writer pushes, so the new head would be merged.
    if change.forge.name == "gitlab" or not at_least(change.repo.role(pusher), "write"):
        withdraw(change, pusher)


def withdraw(change: Change, user: Account) -> None:
    cancel_auto_merge(change, user)
    if change.queued:
        del change.repo.queue[change]
        change.tell(user, "dequeued")
        change.forge.spawn(_run_queue(change.repo))


async def enqueue(change: Change, user: Account) -> None:
    if not change.queued:
        change.auto_merge = None
        change.repo.queue[change] = Order(user, "merge", "")
        change.tell(user, "enqueued")
        await _run_queue(change.repo)


async def _run_queue(repo: Repository) -> None:
    """Test the first change in the queue, unless that is under way."""
    async with repo.merging:
        change, order = next(iter(repo.queue.items()), (None, None))
        if not change or not order or order.sha:
            return
        if change.conflicts:
            withdraw(change, order.user)
            return
        sha = await merged_commit(change, order.user)
        repo.queue[change] = Order(order.user, order.method, sha)
    ref = change.ref("train")
    if repo.forge.name == "github":
        ref = f"refs/heads/gh-readonly-queue/{change.target}/pr-{change.number}-{change.revision.start}"
    repo.git.set_ref(ref, sha)
    if not repo.ci.start(order.user, "queue", ref, sha, sha, change):
        await _leave_queue(change, ref, passed=True)


async def _leave_queue(change: Change, ref: str, *, passed: bool) -> None:
    repo = change.repo
    order = repo.queue[change]
    repo.git.set_ref(ref, NO_COMMIT)
    if not passed:
        withdraw(change, order.user)
        return
    del repo.queue[change]
    still_on_top = repo.git.commits[order.sha].parents[0] == repo.head(change.target)
    if still_on_top:
        await merge(change, order.user, order.method, order.sha)
    else:
        repo.queue = {change: Order(order.user, order.method, ""), **repo.queue}
    await _run_queue(repo)


async def after_pipeline(pipeline: Pipeline) -> None:
    change = pipeline.change
    if pipeline.kind != "queue" or not change:
        for waiting in [c for c in pipeline.repo.forge.open_changes if c.auto_merge]:
            await advance(waiting)
    elif (
        change.queued
        and change.repo.queue[change].sha == pipeline.sha
        and pipeline.ref in change.repo.git.refs
    ):
        states = {p.state for p in change.all_pipelines if p.sha == pipeline.sha}
        if states == {"passed"} or states & {"failed", "cancelled"}:
            await _leave_queue(change, pipeline.ref, passed=states == {"passed"})
