"""What starts a user's workflow in the service: `run NAME`, a label, or an event."""

import asyncio
import re
import shlex
from collections.abc import Sequence

from msgspec.structs import replace

from pipeline_worker.engine.source import unknown
from pipeline_worker.errors import BadInput
from pipeline_worker.model import FolderEntry, Value
from pipeline_worker.store.records import DAY
from pipeline_worker.text.markdown import bullets, code, fenced
from workers.custom.library import Library, name_of
from workers.custom.shelf import MAX_FILES, SHARED_SECONDS, listed, read_file, read_files, wanted_by
from workers.custom.templates import NAME
from workers.custom.values import FOLDER, OwnFile, Variables
from workers.issues.values import IssueText
from workers.polling.authors import may_be_a_person
from workers.routing.situation import Situation
from workers.trust import NO_WRITER, is_writer
from workers.values import Request

RUNNABLE = ("tasks",)
"""The bundled workflows that have no command of their own."""
CURLY_QUOTES = str.maketrans("“”", '""')
EDITED = "the issue was edited before I could read it"


class Began(Value):
    """The event that set a file going on a commit. One failure comes as many events."""

    delivery: str


def bad_file(problem: str) -> str:
    return f"Nothing has run, as a workflow file on the default branch needs mending.\n\n{fenced(problem)}"


def assignments(words: Sequence[str]) -> dict[str, str]:
    given = {}
    for word in words:
        name, equals, given[name] = word.partition("=")
        if not (equals and re.fullmatch(NAME, name)):
            raise BadInput(f'`{word[:100]}` is not NAME=VALUE. Quote a value with spaces: name="two words".')
    return given


def words_of(text: str) -> list[str]:
    """Up to the first blank line outside quotes. Only double quotes count, as people write "don't"."""
    text = re.match(r'(?:"[^"]*"|(?!\n\s*\n).)*+', text.translate(CURLY_QUOTES), re.DOTALL)[0]  # type: ignore[index]
    text = re.sub(r"""("[^"]*")|(?<==)'([^'"]*)'(?!\S)""", lambda found: found[1] or f'"{found[2]}"', text)
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.quotes, lexer.escape = True, "", '"', ""
    try:
        return list(lexer)
    except ValueError:
        raise BadInput("A quotation mark is not closed.") from None


async def run_command(situation: Situation, request: Request) -> str:
    try:
        word, *rest = words_of(request.text) or [""]
        given, entries = assignments(rest), await _entries(situation)
    except BadInput as mistake:
        return f"Nothing has run.\n\n{fenced(str(mistake))}"
    name, names = _name_in(word), sorted({*(name_of(entry.path) for entry in entries), *RUNNABLE})
    if name not in names:
        return _no_such(name, names)
    if situation.issue_was_edited:
        return f"Nothing has run, as {EDITED}. Read it, then ask again."
    try:
        library = await _library(situation, entries)
        definition = await asyncio.to_thread(library.load, name)
    except BadInput as mistake:
        return bad_file(str(mistake))
    try:
        variables = definition.variables(given) if name in library.files else Variables(given)
    except BadInput as mistake:
        return f"Nothing has run.\n\n{fenced(str(mistake))}"
    inputs = (definition.workflow, variables, *_background(situation, library, name))
    situation.signal("start", *inputs, request=request, workflow=name)
    return ""


def _name_in(word: str) -> str:
    return re.sub(r"\.ya?ml\Z", "", word.strip("`.,!:").lower())


def _no_such(name: str, names: Sequence[str]) -> str:
    problem = fenced(unknown("workflow", name, names)) if name else "Say which, as in `run NAME key=value`."
    choices = bullets([code(one) for one in names], MAX_FILES)
    return f"Nothing has run.\n\n{problem}\n\nI can run these. Add more in {code(FOLDER)}.\n\n{choices}"


async def on_event(situation: Situation) -> None:
    services, forge = situation.repository.services, situation.repository.forge
    event, labels = _event(situation), _labels(situation)
    if not (event or labels) or not (entries := await _entries(situation)):
        return
    for entry, wanted in zip(
        entries, await asyncio.gather(*(wanted_by(services, forge, one) for one in entries)), strict=True
    ):
        label = next((one for one in labels if one.casefold() in wanted.labels), "")
        if wanted.problem:
            await _mention_if_meant(situation, entry, wanted.problem, [*labels, event])
        elif label or event in wanted.events:
            await _trigger(situation, entries, name_of(entry.path), label, event)


def _event(situation: Situation) -> str:
    event, change = situation.event, situation.change
    if change and event.kind == "ci":
        return "ci-failed" if event.failed and event.sha == change.head else ""
    if change and event.kind == "closed":
        return change.state if change.state != "open" else ""
    return event.kind if event.kind in ("opened", "pushed", "issue-opened") else ""


def _labels(situation: Situation) -> list[str]:
    """Those that the event added, and that are still there."""
    about = situation.change or situation.issue
    present = {label.casefold() for label in about.labels} if about and about.state == "open" else set()
    return [label for label in situation.event.labels if label.casefold() in present]


async def _mention_if_meant(
    situation: Situation, entry: FolderEntry, problem: str, causes: Sequence[str]
) -> None:
    """Nobody knows what starts a file that cannot be read, but its text may name this label or event."""
    repository = situation.repository
    text = (await read_file(repository.services, repository.forge, entry)).content.decode(errors="replace")
    named = [one for one in causes if one and re.search(rf"(?i)(?<![\w-]){re.escape(one)}(?![\w-])", text)]
    if named and not await _why_not(situation, asked=named[0] != _event(situation)):
        await situation.ignore(code(entry.path), problem.rstrip("."))
        situation.notice("config", bad_file(problem))


async def _trigger(
    situation: Situation, entries: Sequence[FolderEntry], name: str, label: str, event: str
) -> None:
    cause = f"the label {code(label)}" if label else f"the event {code(event)}"
    if reason := await _why_not(situation, asked=bool(label)):
        await situation.ignore(f"{cause} for {code(name)}", reason)
        return
    if not (label or await _is_first(situation, name)):
        return
    actor, _ = situation.event.actor, situation.repository.config  # nothing runs on bad settings
    asked = actor and (label or situation.issue)
    request = Request(f"{name}-{situation.event.delivery}", "run", actor) if actor and asked else None
    try:
        library = await _library(situation, entries)
        definition = await asyncio.to_thread(library.load, name)
        workflow = definition.workflow
        if situation.event.kind == "closed":  # which would otherwise stop it at once
            workflow = replace(workflow, superseded="ignore")
        inputs = (workflow, definition.variables({}), *_background(situation, library, name))
    except BadInput as mistake:
        await situation.ignore(f"{cause} for {code(name)}", str(mistake).rstrip("."))
        situation.notice("config", bad_file(str(mistake)))
    else:
        await situation.start(name, f"its file asks for {cause}", *inputs, request=request)


async def _why_not(situation: Situation, *, asked: bool) -> str:
    """A label is a request. So is opening an issue, whose words will reach an agent."""
    event, forge = situation.event, situation.repository.forge
    us, polling = (await forge.identity()).user, situation.repository.services.settings.poll
    # On a person's own account, it is the poller that tells our doing from theirs.
    ours = event.actor and event.actor.id == us.id and not may_be_a_person(polling, us)
    if ours and event.kind not in ("ci", "closed") and not asked:
        return "it was my own doing"
    if not (asked or situation.issue):
        return await situation.why_not_unasked()
    if not await is_writer(forge, event.actor):
        return NO_WRITER
    return EDITED if situation.issue_was_edited else ""


async def _is_first(situation: Situation, name: str) -> bool:
    subject, ours = situation.subject, Began(situation.event.delivery)
    moment = _event(situation) if situation.event.kind in ("ci", "closed") else "new"
    key = f"{subject.key}:{name}:{moment}:{situation.change.head if situation.change else ''}"
    records = situation.repository.services.records
    return await records.revise(subject.repo, key, Began, lambda first: first or ours, 30 * DAY) == ours


def _background(situation: Situation, library: Library, name: str) -> list[Value]:
    issue, files = situation.issue, library.files
    origin = [OwnFile(files[name].path)] if name in files else []
    return [*origin, *([IssueText.of(issue)] if issue else [])]


async def _entries(situation: Situation) -> Sequence[FolderEntry]:
    repository = situation.repository
    return await listed(repository.services, repository.forge, situation.event.received_at - SHARED_SECONDS)


async def _library(situation: Situation, entries: Sequence[FolderEntry]) -> Library:
    from workers.catalogue import bundled  # which holds this feature

    return Library(
        bundled(), await read_files(situation.repository.services, situation.repository.forge, entries)
    )
