"""Users' workflow files, compiled together with the bundled ones that they include or replace."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from pipeline_worker.engine.load import compile_workflow
from pipeline_worker.engine.source import Source, unknown
from pipeline_worker.engine.workflow import Workflow
from pipeline_worker.errors import BadInput
from pipeline_worker.yamlfile import Document
from workers.custom.format import FileVariable, UserFile
from workers.custom.lint import check_children, lint
from workers.custom.translate import translate
from workers.custom.values import REPORT, Variables

if TYPE_CHECKING:
    from workers.catalogue import Catalogue

ROOM = 4
"""How many times larger than a settings file a workflow may be."""
COMMON = {"", "checks", "guard", "push", "open-change"}


class File(NamedTuple):
    path: str
    content: bytes


@dataclass(frozen=True)
class Parsed:
    file: UserFile
    source: Source


@dataclass(frozen=True)
class Definition:
    workflow: Workflow
    declared: Mapping[str, str | FileVariable | None]
    used: Collection[str]
    """The placeholders in it."""

    def variables(self, given: Mapping[str, str]) -> Variables:
        """Raises `BadInput` for a name that it has no use for, or a value that it lacks."""
        for name in given:
            if name not in self.declared and name not in self.used:
                raise BadInput(f"{self.workflow.name}: {unknown('variable', name, self.declared)}")
        files = {name: one for name, one in self.declared.items() if isinstance(one, FileVariable)}
        values = {name: one for name, one in self.declared.items() if isinstance(one, str)}
        values |= {name: one.path for name, one in files.items()} | dict(given)
        if missing := [name for name in self.declared if name not in values]:
            wanted = " ".join(f"{name}=VALUE" for name in missing)
            raise BadInput(f"{self.workflow.name}: a variable has no default. Give `{wanted}`.")
        return Variables(values, tuple(files), tuple(n for n, one in files.items() if one.validate_exists))


def name_of(path: str) -> str:
    return PurePath(path).stem.lower()


def by_name(files: Iterable[File]) -> dict[str, File]:
    named: dict[str, File] = {}
    for file in files:
        if (other := named.setdefault(name_of(file.path), file)) is not file:
            raise BadInput(f"{other.path} and {file.path} have the same name. Keep only one.")
    return named


@lru_cache(maxsize=8)
def parse(file: File) -> Parsed:
    document = Document(file.content, file.path, ROOM)
    parsed = document.load(UserFile)
    return Parsed(parsed, translate(parsed, document))


@dataclass(frozen=True)
class Library:
    catalogue: "Catalogue"
    files: Mapping[str, File]
    """By name. They take the place of bundled workflows of the same name."""

    def load(self, name: str, given: Collection[str] = ()) -> Definition:
        """Under that name, and as the bundled workflow that it may replace."""
        if name in self.files:
            definition = self.load_file(self.files[name], given, replacing=name)
        elif name in self.catalogue.public:
            definition = self._compile(self.catalogue.sources[name], {}, given)
        else:
            definition = Definition(self.catalogue.workflows[name], {}, ())
        return Definition(replace(definition.workflow, name=name), definition.declared, definition.used)

    def load_file(self, file: File, given: Collection[str] = (), replacing: str = "") -> Definition:
        """`given` are variables that the run will have, declared or not."""
        parsed = parse(file)
        own, document = parsed.file, parsed.source.document
        bundled = self.catalogue.workflows[replacing] if replacing in self.catalogue.public else None
        if bundled and not self.catalogue.is_replaceable(replacing):
            raise document.mistake((), f"the bundled `{replacing}` cannot be replaced. Rename this file.")
        usual = bundled if bundled and bundled.report else Workflow("", (), REPORT, long=True)
        if own.report is not None:
            parsed.source.require(own.report, self.catalogue.reports, "report", ("report",))
        if own.long and not usual.long:
            problem = f"`{replacing}` keeps its smaller limits when it is replaced. Remove `long`."
            raise document.mistake(("long",), problem)
        definition = self._compile(parsed.source, {file: parsed}, given)
        check_children(definition.workflow.steps, own, document)
        workflow = Workflow(
            own.name or name_of(file.path),
            definition.workflow.steps,
            own.report or (usual.report if _builds_on(definition.workflow, usual) else REPORT),
            own.superseded or usual.superseded,
            usual.long and own.long is not False,
        )
        return Definition(workflow, definition.declared, definition.used)

    def _compile(self, source: Source, seen: dict[File, Parsed], given: Collection[str]) -> Definition:
        bundled, sources = self.catalogue.public, self.catalogue.sources
        actions = self.catalogue.public_actions

        def read(name: str, includers: tuple[Source, ...]) -> Source:
            if (file := self.files.get(name)) is None:
                return sources[name]
            if file not in seen:
                seen[file] = parse(file)
            # A replacement that includes its own name wraps the bundled workflow.
            wraps = name in bundled and any(one is seen[file].source for one in includers)
            return sources[name] if wraps else seen[file].source

        workflow = compile_workflow(source, {*bundled, *self.files}, read, actions)
        declared = {
            name: one for each in reversed(seen.values()) for name, one in each.file.variables.items()
        }
        names = {*declared, *given}
        used = {name for one in seen.values() for name in lint(one.file, one.source.document, names, actions)}
        return Definition(workflow, declared, used)


def _builds_on(own: Workflow, bundled: Workflow) -> bool:
    """A bundled report reads what that workflow's own actions leave, and has nothing to say of others."""
    return bool(({step.uses for step in own.steps} & {step.uses for step in bundled.steps}) - COMMON)
