"""The report on a task list, however far it came."""

from msgspec import Struct

from pipeline_worker.engine.run import Run
from pipeline_worker.model import Value
from pipeline_worker.standing import open_offer
from pipeline_worker.store.lane import subject_of
from pipeline_worker.text.markdown import bullets, code, inline, prose
from pipeline_worker.text.wording import paragraphs
from workers.review.findings import Finding
from workers.steps.propose import Opened, Proposal
from workers.steps.push import Pushed
from workers.tasks.messages import MAX_LISTED, STATES, evidence_text, finding_line, reply_line
from workers.tasks.values import MAX_PASSES, Evidence, Implemented, ReviewLoop, TaskNotes, TaskPlan
from workers.values import Draft

HASH_CHARS = 12


class Blocker(Value):
    """Why a task list ended with no change opened, in Markdown."""

    text: str


class Report(Struct, frozen=True):
    repo: str
    plan: TaskPlan
    work: Implemented
    loop: ReviewLoop | None
    evidence: Evidence | None
    url: str
    label: str
    blocker: str
    notes: tuple[str, ...]

    @property
    def verdict(self) -> str:
        return "clean" if self.loop and self.loop.clean and self.url else "blocked"

    @property
    def commits(self) -> list[tuple[str, str]]:
        fixes = self.loop.commits if self.loop else ()
        return [(one.commit, one.title) for one in (*self.work.commits, *fixes)]


def opened_for_draft(run: Run) -> Opened | None:
    """The change, if it holds all of the run's commits."""
    opened, draft = run.latest(Opened), run.latest(Draft)
    return opened if opened and (draft is None or draft.commit in ("", opened.source)) else None


def report_of(run: Run, plan: TaskPlan) -> Report:
    work, loop = run.latest(Implemented) or Implemented(), run.latest(ReviewLoop)
    opened, proposal, stopped = opened_for_draft(run), run.latest(Proposal), run.latest(Blocker)
    blocker = prose(run.problem) or (stopped.text if stopped and not opened else "")
    if open_offer(run):
        blocker = "The guard holds the commits until a person allows them."
    notes = [inline(loop.problem, 1200)] if loop and loop.problem else []
    notes += [f"Remaining blocker: {finding_line(one)}" for one in (loop.remaining if loop else ())]
    done = {one.title for one in work.commits}
    notes += [f"Not done: {code(task.title)}" for task in plan.tasks if task.title not in done]
    notes += [*notes_on(run, work), *manual_checks(plan, done)]
    if (pushed := run.latest(Pushed)) and pushed.called_out:
        notes += [f"Worth a look: {line.removeprefix('- ')}" for line in pushed.called_out.split("\n")]
    if not opened:
        notes.append("The latest commits were not pushed." if run.latest(Opened) else "Nothing was pushed.")
    if plan.tracker_url:
        notes.append(f"Tracker, which was not updated: {inline(plan.tracker_url)}")
    url, label = (opened.url, proposal.labels[0]) if opened and proposal else ("", "")
    repo = plan.repo_path or subject_of(run).repo.path
    return Report(repo, plan, work, loop, run.latest(Evidence), url, label, blocker, tuple(notes))


def notes_on(run: Run, work: Implemented) -> list[str]:
    return [line for notes in run.all(TaskNotes) if notes.lists == work.lists for line in notes.lines]


def manual_checks(plan: TaskPlan, done: set[str]) -> list[str]:
    tasks = (task for task in plan.tasks if task.manual and task.title in done)
    return [f"Check {code(task.title)} by hand: {inline(task.manual)}" for task in tasks]


def as_markdown(report: Report) -> str:
    loop = report.loop or ReviewLoop()
    per_pass = ", ".join(f"pass{n}={count}" for n, count in enumerate(loop.blockers_per_pass or [0], 1))
    review = [
        f"Passes: {loop.passes} of {loop.allowed}",
        f"Swarm reviewers run: {', '.join(loop.reviewers) or 'none'}",
        f"Blockers per pass: {per_pass if report.loop else 'none'}",
        f"Resolved: {loop.resolved}",
        f"Remaining: {len(loop.remaining)}",
        f"Verdict: {report.verdict}",
    ]
    commits = [f"{commit[:HASH_CHARS]}: {inline(title)}" for commit, title in report.commits]
    command = report.plan.verify_command
    unverified = f"- {code(command)} → not run" if command else "- none given"
    # Above the notes, since a comment that is too long loses its end.
    blocker = report.blocker and f"**Blocker:** {report.blocker}"
    return paragraphs(
        "## Pipeline Execution Report",
        f"Repo: {inline(report.repo)}\nBranch: {inline(report.plan.parent_branch)}\n"
        f"Commits:\n{_listed(commits, len(commits))}",
        f"### Review loop\n{_listed(review)}",
        f"### PR\n- URL: {report.url or 'none'}\n- Label: {inline(report.label) or 'none'}",
        f"### Final verify\n{(report.evidence and evidence_text(report.evidence)) or unverified}",
        f"### Nits passed through\n{_listed([finding_line(one) for one in loop.nits])}",
        f"### Disagreements\n{_listed([reply_line(one) for one in loop.disagreements])}",
        f"### Notes for caller\n{paragraphs(blocker, _listed(list(report.notes), 4 * MAX_LISTED))}",
    )


def _listed(lines: list[str], most: int = MAX_LISTED) -> str:
    return bullets(lines, most) or "- none"


def as_json(report: Report) -> dict[str, object]:
    loop, results = report.loop or ReviewLoop(), report.evidence.results if report.evidence else ()
    return {
        "repo": report.repo,
        "branch": report.plan.parent_branch,
        "verdict": report.verdict,
        "blocker": report.blocker or None,
        "commits": [{"hash": commit, "title": title} for commit, title in report.commits],
        "review_loop": {
            "passes": loop.passes,
            "max_passes": MAX_PASSES,
            "reviewers": list(loop.reviewers),
            "reviewer_calls": loop.calls,
            "blockers_per_pass": list(loop.blockers_per_pass),
            "resolved": loop.resolved,
            "remaining": len(loop.remaining),
            "blockers": [_finding(one) for one in loop.remaining],
            "verdict": report.verdict,
        },
        "pr": {"url": report.url, "label": report.label} if report.url else None,
        "final_verify": [
            {
                "command": one.command,
                "result": STATES[one.state],
                "output": one.excerpt or one.reason,
            }
            for one in results
        ],
        "nits": [_finding(one) for one in loop.nits],
        "disagreements": [
            {**_finding(one.blocker), "answer": one.verdict, "reason": one.reason}
            for one in loop.disagreements
        ],
        "notes": list(report.notes),
    }


def _finding(finding: Finding) -> dict[str, object]:
    place = {"file": finding.path or None, "line": finding.line or None}
    return {**place, "severity": finding.severity, "title": finding.title, "description": finding.body}
