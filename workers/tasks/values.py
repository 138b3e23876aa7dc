"""What task lists and the review loop are given, and what they hand on."""

from typing import Literal

from pipeline_worker.model import Value
from workers.review.findings import Finding
from workers.steps.checks import Checked

MAX_PASSES = 3
MAX_CALLS = 8


class Task(Value):
    title: str
    output: str
    """What must be committed."""
    surface: tuple[str, ...] = ()
    """Paths, patterns or names of areas. With none, the task runs alone."""
    depends_on: tuple[str, ...] = ()
    verify: str = ""
    """A command that we run."""
    manual: str = ""
    """A check that only a person can make."""


class TaskList(Value):
    tasks: tuple[Task, ...]
    goal: str = ""


class TaskPlan(Value):
    """All that a task file says."""

    tasks: tuple[Task, ...]
    parent_branch: str
    pr_title: str
    pr_summary: str
    repo_path: str = ""
    verify_command: str = ""
    tracker_url: str = ""
    pr_label_clean: str = "hitl"
    pr_label_blocked: str = "hitl-blocked"
    change_profile_hints: str = ""


class TaskCommit(Value):
    title: str
    commit: str
    summary: str = ""


class TaskResult(Value):
    """One task's work, as a commit that follows `start`."""

    title: str
    start: str
    commit: str = ""
    bundle: str = ""
    """Made only if the result has to wait for its turn."""
    summary: str = ""
    blocker: str = ""
    notes: tuple[str, ...] = ()
    unrun: tuple[str, ...] = ()
    """Its own command, if that could not start."""


class TaskNotes(Value):
    """Lines of Markdown for the report."""

    lists: int
    lines: tuple[str, ...]


class Implemented(Value):
    """How far the latest task list has come. It is stored again after each task, so it holds little text."""

    lists: int = 0
    """How many task lists the run had been given, which tells a new one from the one in hand."""
    commits: tuple[TaskCommit, ...] = ()
    collided: tuple[str, ...] = ()
    """Titles of tasks to do again, each by itself."""
    blocker: str = ""
    """Markdown."""
    waiting: tuple[str, ...] = ()
    """Titles of finished tasks whose `TaskResult` waits for an earlier task's commit."""
    unrun: tuple[str, ...] = ()
    """Tasks' own commands that could not start. The final verify tries them again."""


class ReviewRules(Value):
    goal: str = ""
    swarm: bool = True
    hints: str = ""
    agent: str = ""
    model: str = ""
    verify: tuple[str, ...] | None = ()
    """None stands for the project's own checks."""
    passes: int = MAX_PASSES
    calls: int | None = MAX_CALLS
    since: str = ""
    """The commit to review from. By default, where the work left its target."""


class MorePasses(Value):
    count: int


class Reply(Value):
    """The fixer's word on one blocker."""

    blocker: Finding
    verdict: Literal["fixed", "already-resolved", "disputed", "unable"]
    reason: str = ""


class ReviewLoop(Value):
    """Where the loop stands. Each of its steps hands on a new one."""

    rules: int = 0
    """How many sets of rules the run had been given, which tells a new loop from the one in hand."""
    earlier_grants: int = 0
    """Passes that were granted to earlier loops of the run."""
    allowed: int = MAX_PASSES
    passes: int = 0
    calls: int = 0
    round: int = 0
    reviewers: tuple[str, ...] = ()
    read: str = ""
    """The last commit whose whole change has been read."""
    doubt: str = ""
    """Why the latest round does not count as a full reading."""
    remaining: tuple[Finding, ...] = ()
    """The blockers. One with no path is a verify command that fails."""
    tried: tuple[str, ...] = ()
    """The keys of the blockers that the last pass was given."""
    edited: bool = False
    """Whether the last pass changed any file."""
    replies: tuple[Reply, ...] = ()
    commits: tuple[TaskCommit, ...] = ()
    """The fixer's."""
    blockers_per_pass: tuple[int, ...] = ()
    resolved: int = 0
    nits: tuple[Finding, ...] = ()
    disagreements: tuple[Reply, ...] = ()
    clean: bool = False
    reason: Literal["", "exhausted", "stuck", "inconclusive", "unverified"] = ""
    problem: str = ""
    """The reason, as a sentence for people."""


class Evidence(Value):
    """What the verify commands did when we ran them."""

    commit: str
    tree: str
    results: tuple[Checked, ...]

    @property
    def passed(self) -> bool:
        return bool(self.results) and all(one.state == "passed" for one in self.results)
