"""What the agent is asked to answer. Every field is optional, as a plain script gives only prose."""

import re
import textwrap

from pydantic import BaseModel, Field

from pipeline_worker.memory import MAX_FACT_CHARS, one_line
from pipeline_worker.stages import READ_ONLY, Stage

MAX_FACTS = 10
MAX_COMMANDS = 5
LIST_ITEM = re.compile(r"^ {0,3}(?:[-*•]|\d+[.)]) +(.+(?:\n +\S.*)*)", re.MULTILINE)


class Account(BaseModel):
    report: str = Field("", description="Your report on this stage, in Markdown.")


class Edits(Account):
    summary: str = Field("", description="If you changed files, a commit subject: imperative, no prefix.")
    commands: list[str] = Field(
        [],
        description=f"Up to {MAX_COMMANDS} shell commands that check this work, beyond the project's own "
        "checks. Each must exit with 0 when all is well. The bot runs them.",
    )


class Lessons(Edits):
    facts: list[str] = Field([], description=f"Up to {MAX_FACTS} facts to remember, one sentence each.")


def shape_for(stage: Stage) -> type[Account]:
    return Lessons if stage == "remember" else Account if stage in READ_ONLY else Edits


def facts_in(answer: Account | None, text: str) -> tuple[str, ...]:
    """From prose: the items of its list, or else its paragraphs."""
    given = answer.facts if isinstance(answer, Lessons) else LIST_ITEM.findall(text) or text.split("\n\n")
    lines = (textwrap.shorten(one_line(one), MAX_FACT_CHARS, placeholder=" …") for one in given)
    return tuple(dict.fromkeys(line for line in lines if line.strip("… ")))[:MAX_FACTS]
