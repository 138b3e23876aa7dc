"""What routing says without starting a run."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import groupby

from pipeline_worker.model import Comment
from pipeline_worker.store.journal import Entry
from pipeline_worker.text.markdown import code, fenced, inline, link

WHY_LINES = 40
WHY_STEPS = 10
NOT_A_WRITER = "I take requests only from people with write access to this repository."
NOT_ALLOWED = "I take requests only from people who have write access and whom my operator has allowed."
CONTROLS_HELP = {
    "apply": "Commit the patch that I have suggested.",
    "allow": "Push the patch that my guard has held.",
    "approve": "Pass the gate that is waiting.",
    "deny REASON": "Send back the result that waits at a gate, or drop the patch on show.",
    "continue": "Go on after a pause, with fresh attempts and budget.",
    "stop": "Drop what I am doing here.",
    "why": "List what I did or ignored here, and what decided it.",
}


def comment_by(comment: Comment) -> str:
    return f"{link('a comment', comment.url)} by {code(comment.author.login)}"


def help(verbs: Mapping[str, str]) -> str:
    rows = [
        f"| {'any question' if verb == 'ask' else f'`{verb}`'} | {text} |"
        for verb, text in {**verbs, **CONTROLS_HELP}.items()
    ]
    return "\n".join(
        ["Start a comment with `@pipeline-worker`, then:", "", "| Command | What I do |", "|---|---|", *rows]
    )


def did_you_mean(verb: str) -> str:
    return f"Did you mean {code(f'@pipeline-worker {verb}')}? Nothing has run; `help` lists the commands."


def wrong_place(verb: str, places: Sequence[str], change_noun: str) -> str:
    right = "an issue" if "issue" in places else f"a {change_noun}"
    what = "I answer questions" if verb == "ask" else f"`{verb}` works"
    return f"{what} only on {right}, so nothing has run. `help` lists what works here."


def bad_config(problem: str) -> str:
    return f"I am doing nothing until my settings on the default branch are mended.\n\n{fenced(problem)}"


def why(entries: Sequence[Entry]) -> str:
    """One line for each decision, and one for each stretch of a run's work."""
    distinct = [next(same) for _, same in groupby(entries, lambda entry: entry.text)]
    stretches = [list(steps) for _, steps in groupby(distinct, lambda entry: entry.run or entry.text)]
    if not stretches:
        return "I have no record of any event here in the last 30 days."
    lines = map(_line, stretches[-WHY_LINES:])
    return "\n".join(["What I did or ignored here, oldest first (times in UTC):", "", *lines])


def _line(steps: Sequence[Entry]) -> str:
    said = [_sentence(step.text) for step in steps]
    if len(said) > WHY_STEPS:
        said[WHY_STEPS // 2 : -WHY_STEPS // 2] = ["…"]
    return f"- {datetime.fromtimestamp(steps[0].at, UTC):%b %d %H:%M} {' '.join(said)}"


def _sentence(text: str) -> str:
    line = inline(text, 500)
    return line if line.endswith((".", "…", "?", "!")) else f"{line}."
