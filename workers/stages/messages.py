"""What people are told about a pipeline."""

from collections.abc import Sequence

from pipeline_worker.stages import STAGES, PipelineView, Produced, StageView
from pipeline_worker.text.markdown import code, fenced, prose
from pipeline_worker.text.wording import paragraphs

MAX_REPORT_CHARS = 60_000
UNCHANGED = "**No file was changed.**"
DISCARDED = "**The agent changed files in a stage that may only read.** I have discarded that."
NO_CHANGE = "All seven stages are approved. None changed a file, so there is nothing to open."
ONE_AT_A_TIME = "A pipeline is already under way here. `@pipeline-worker abandon` ends it."
ONLY_LAUNCH = "I found no commit on {branch}. For a project from nothing, start a pipeline with `--launch`."
STATUS_WORDS = {
    "running": "under way",
    "blocked": "waiting for a decision",
    "done": "done",
    "failed": "stuck",
    "abandoned": "abandoned",
}


def result(seen: str, report: str) -> str:
    """Our own words come first, so that a report can neither pose as them nor push them out of sight."""
    if not report.strip():
        return paragraphs(seen, "The agent gave no report.")
    return paragraphs(seen, "**The agent's report:**", prose(report, MAX_REPORT_CHARS))


def at_gate(produced: Produced) -> str:
    attempt = f", attempt {produced.attempt}" * (produced.attempt > 1)
    place = f"{STAGES.index(produced.stage) + 1} of {len(STAGES)}"
    return paragraphs(f"### Stage {place}: {produced.stage}{attempt}", produced.text)


def to_remember(facts: Sequence[str]) -> str:
    if not facts:
        return "There is nothing to add to the repository's memory."
    listing = fenced("\n".join(f"- {fact}" for fact in facts))
    return paragraphs("**For the repository's memory, once approved:**", listing)


def guard_objects(findings: str, *, allowable: bool) -> str:
    then = "it will need `allow` before I push it" if allowable else "I will not push it"
    return paragraphs(f"**My guard objects to the work so far.** Unless that is mended, {then}.", findings)


def unwritable(forge: str) -> str:
    return (
        f"**The work changes workflow files, which {forge} does not let me write.** "
        "Unless that is undone, I can only show you the patch at the end."
    )


def needs_first_commit(branch: str) -> str:
    return paragraphs(
        f"**The work is approved, and needs a first commit on {code(branch)} to be opened against.** "
        "The first branch pushed to an empty repository becomes its default, and I never push to that. "
        "Add any file there, or run this in a clone, and the work can go on:",
        fenced(f'git commit --allow-empty -m "Start the project"\ngit push origin HEAD:{branch}', "sh"),
    )


def progress(view: PipelineView) -> str:
    state = "failed" if view.status == "failed" and not view.stuck else STATUS_WORDS[view.status]
    rows = [f"| {stage.name} | {_where(stage)} |" for stage in view.stages]
    table = "\n".join(["| Stage | Where it is |", "|---|---|", *rows])
    return paragraphs(f"**Pipeline {state}:** {code(view.title)}", table)


def _where(stage: StageView) -> str:
    words = f"**{stage.words}**" if stage.state in ("working", "waiting", "failed") else stage.words
    attempt = f", attempt {stage.attempt}" * (stage.attempt > 1)
    return words + attempt + (stage.approved_by and f", approved by {code(stage.approved_by)}")
