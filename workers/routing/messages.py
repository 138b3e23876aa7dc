"""What routing says without starting a run."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import groupby

from pipeline_worker.model import Comment
from pipeline_worker.store.journal import Entry
from pipeline_worker.text.markdown import code, fenced, link, prose

WHY_ENTRIES = 40
NOT_A_WRITER = "I take requests only from people with write access to this repository."
CONTROLS_HELP = {
    "apply": "Commit the patch that I have suggested.",
    "allow": "Push the patch that my guard has held.",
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


def bad_config(problem: str) -> str:
    return f"I am doing nothing until my settings on the default branch are mended.\n\n{fenced(problem)}"


def why(entries: Sequence[Entry]) -> str:
    distinct = [next(same) for _, same in groupby(entries, lambda entry: entry.text)]
    lines = [
        f"- {datetime.fromtimestamp(entry.at, UTC):%b %d %H:%M} {prose(' '.join(entry.text.split()), 500)}"
        for entry in distinct[-WHY_ENTRIES:]
    ]
    if not lines:
        return "I have no record of any event here in the last 30 days."
    return "\n".join(["What I did or ignored here, oldest first (times in UTC):", "", *lines])
