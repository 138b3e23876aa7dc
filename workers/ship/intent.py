"""What the work is for: its branch, its commit message and its description."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from itertools import count
from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import BadInput, NeedsPerson, RetryLater
from pipeline_worker.git.diff import FileDiff
from pipeline_worker.git.repository import branch_ref
from pipeline_worker.settings.section import AnyCase
from pipeline_worker.standing import Title
from pipeline_worker.text.markdown import bullets, code, inline, prose
from pipeline_worker.text.outgoing import plain
from pipeline_worker.text.wording import cut_middle, paragraphs
from workers.context import Context
from workers.ship.home import home_of
from workers.ship.values import ChangeType, Intent, OwnWork, Shipment
from workers.steps.agent import take_turn
from workers.steps.drafts import MAX_SUMMARY
from workers.steps.sections import prompt_file, section
from workers.values import OnBranch

MAX_DIFF_CHARS = 20_000
MAX_SLUG = 48
MAX_FILES_LISTED = 50
SYNONYMS = {"feat": "feature", "fix": "bugfix", "bug": "bugfix", "feature": "feature", "bugfix": "bugfix"}


class FileNote(BaseModel):
    path: str
    note: str = Field(description="What changed in it, in one short sentence.")


class Reading(BaseModel):
    type: Annotated[ChangeType, BeforeValidator(lambda word: SYNONYMS.get(str(word).lower(), "chore"))] = (
        "chore"
    )
    slug: str = Field("", description="Two to five words in kebab-case, for the branch's name.")
    subject: str = Field(
        pattern=r"\w", description="The commit's subject, such as `fix: round totals`. Under 65 characters."
    )
    summary: str = Field("", description="One to three sentences: what changes, and why.")
    files: list[FileNote] = []
    risk: Annotated[Literal["low", "medium", "high"] | None, AnyCase] = None
    risk_reason: str = Field("", description="One sentence: what could break.")
    scenarios: list[str] = Field([], description="Up to five things that a reviewer could try.")


def branch_name(pattern: str, kind: str, ticket: str, slug: str) -> str:
    """Raises `BadInput` if the ticket is missing, or git would refuse the name."""
    if "{ticket}" in pattern and not ticket:
        raise BadInput(f"The branch pattern `{pattern}` needs a ticket. Give one with --ticket.")
    parts = {"type": kind, "ticket": ticket, "name": slug}
    name = re.sub(r"\{(type|ticket|name)\}", lambda found: parts[found[1]], pattern)
    branch_ref(name)
    if name.startswith("-"):
        raise BadInput(f"A branch cannot be called {name!r}. Change the ticket or `local.branch_pattern`.")
    return name


def slug_of(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    words = " ".join(word[:MAX_SLUG] for word in re.findall(r"[a-z0-9]+", letters))
    return textwrap.shorten(words, MAX_SLUG, placeholder="").replace(" ", "-")


@action("infer-intent", slow=True)
async def infer_intent(context: Context, arguments: Arguments) -> Done:
    """Has the agent say what the work is for. If it cannot, the names of the files do."""
    if context.latest(Intent):
        return Done()
    shipment, work, clone = context.need(Shipment), context.need(OwnWork), (await home_of(context)).clone
    since = await context.code.base() if shipment.adopted else work.base
    files = await clone.diff(since, work.commit)
    subjects = [entry.message.partition("\n")[0] for entry in await clone.log(since, work.parent)]
    reading, trouble = await _ask(context, files, subjects)
    reading = reading or _plain_reading(files, subjects if shipment.adopted else [])
    secrets = context.services.secrets()
    subject = plain(reading.subject.strip().partition("\n")[0], secrets)
    subject = textwrap.shorten(subject, MAX_SUMMARY, placeholder="…")
    slug = slug_of(plain(reading.slug, secrets)) or slug_of(subject.rpartition(": ")[2]) or "changes"
    pattern = context.services.settings.local.branch_pattern
    branch = shipment.branch or await _unused(
        context, branch_name(pattern, reading.type, shipment.ticket, slug)
    )
    intent = Intent(
        reading.type, branch, subject, reading.summary, _description(reading, files, shipment.ticket)
    )
    return Done("done", intent, OnBranch(branch), Title(subject), note=f"{subject} → {branch}{trouble}")


async def _ask(
    context: Context, files: Sequence[FileDiff], subjects: Sequence[str]
) -> tuple[Reading | None, str]:
    listing = "\n".join(f"{file.status} {file.path} (+{file.added} -{file.removed})" for file in files)
    diff = "\n".join(
        f"--- a/{file.old_path}\n+++ b/{file.path}\n{file.hunks}" for file in files if file.hunks
    )
    prompt = paragraphs(
        section("Files", cut_middle(listing, MAX_DIFF_CHARS // 4)),
        section("Commits that are part of it", cut_middle("\n".join(subjects), MAX_DIFF_CHARS // 10)),
        section("The diff", cut_middle(diff, MAX_DIFF_CHARS)),
    )
    instructions, paths = prompt_file("workers.ship", "intent"), [file.path for file in files]
    try:
        result = await take_turn(
            context, "intent", "read", Reading, instructions=instructions, prompt=prompt, paths=paths
        )
    except (NeedsPerson, RetryLater) as problem:
        return None, f" (named after the files, as the agent could not help: {problem})"
    return (
        result.answer,
        "" if result.answer else " (named after the files, as the agent's answer was unusable)",
    )


def _plain_reading(files: Sequence[FileDiff], subjects: Sequence[str]) -> Reading:
    first = PurePosixPath(files[0].path).name[:36] if files else "the branch"
    verb = (
        {"added": "add", "deleted": "remove"}.get(files[0].status, "update") if len(files) == 1 else "update"
    )
    subject = f"chore: {verb} {first}" + f" and {len(files) - 1} more" * (len(files) > 1)
    return Reading(subject=next((line for line in subjects if re.search(r"\w", line)), subject))


async def _unused(context: Context, wanted: str) -> str:
    place = (await home_of(context)).place
    for number in count(1):
        name = wanted + f"-{number}" * (number > 1)
        if not await place.commit_at(branch_ref(name)) and not await context.forge.branch(name):
            break
    return name


def _description(reading: Reading, files: Sequence[FileDiff], ticket: str) -> str:
    notes = {one.path.removeprefix("./"): one.note for one in reading.files}
    rows = [f"{code(file.path)}: {_line(notes.get(file.path) or file.status)}" for file in files]
    facts = [f"**Ticket:** {_line(ticket)}" * bool(ticket), f"**Type:** {reading.type}"]
    return paragraphs(
        prose(reading.summary),
        " · ".join(filter(None, facts)),
        f"**Files**\n\n{bullets(rows, MAX_FILES_LISTED)}",
        f"**Risk:** {reading.risk}. {_line(reading.risk_reason)}".strip() * bool(reading.risk),
        f"**Worth trying**\n\n{bullets([*map(_line, reading.scenarios)], 8)}" * bool(reading.scenarios),
    )


def _line(text: str) -> str:
    return inline(text, 300)
