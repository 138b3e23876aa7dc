"""Finding and reading workflow files on this machine."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pipeline_worker.engine.source import unknown
from pipeline_worker.errors import BadInput
from pipeline_worker.yamlfile import MAX_BYTES
from workers.catalogue import bundled
from workers.custom.format import FileVariable
from workers.custom.library import ROOM, Definition, File, Library, by_name, name_of, parse
from workers.custom.values import FOLDER, SUFFIXES

USUAL_FILES = ("pipeline.yaml", "pipeline.yml")


def read(path: Path) -> File:
    try:
        with path.open("rb") as stream:
            return File(str(path), stream.read(ROOM * MAX_BYTES + 1))
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Name a workflow file with --file.") from None


def _folder() -> Path | None:
    """The nearest one, up to the top of the repository."""
    for parent in (Path.cwd(), *Path.cwd().parents):
        if (parent / FOLDER).is_dir():
            return Path(os.path.relpath(parent / FOLDER))
        if (parent / ".git").exists():
            break
    return None


def files_in_folder() -> list[File]:
    paths = sorted(folder.iterdir()) if (folder := _folder()) else []
    return [read(path) for path in paths if path.suffix.lower() in SUFFIXES and path.is_file()]


@dataclass(frozen=True)
class Chosen:
    library: Library
    name: str
    """Empty for a file outside the folder, which replaces nothing."""
    file: File | None
    """None for a bundled workflow."""

    def load(self, given: Mapping[str, str]) -> Definition:
        if self.file is None:
            return self.library.load(self.name, given)
        return self.library.load_file(self.file, given, replacing=self.name)

    def require_files(self, definition: Definition, given: Mapping[str, str]) -> None:
        for name, one in definition.declared.items():
            wanted = isinstance(one, FileVariable) and one.validate_exists and given.get(name, one.path)
            if self.file and isinstance(wanted, str) and not os.access(wanted, os.F_OK):
                raise parse(self.file).source.document.mistake(
                    ("variables", name, "path"),
                    f"the variable `{name}` names `{wanted}`, which does not exist. Make it, "
                    f"give another with `--variable {name}=PATH`, or set `validate_exists: false`.",
                )


def choose(which: str) -> Chosen:
    """By path, or else by name."""
    library = Library(bundled(), by_name(files_in_folder()))
    which = which or next(filter(_is_file, USUAL_FILES), "")
    if not which:
        choices = f", or one of {', '.join(library.files)}" if library.files else ""
        raise BadInput(f"Name a workflow file, as in `--file pipeline.yaml`{choices}.")
    looks_like_path = os.sep in which or which.lower().endswith(SUFFIXES)
    if looks_like_path or _is_file(which):
        file, own = read(Path(which)), library.files.get(name_of(which))
        if own and Path(own.path).samefile(which):
            return Chosen(library, name_of(which), own)
        return Chosen(library, "", file)
    name, known = which.lower(), {*library.files, *library.catalogue.sources}
    if name not in known:
        raise BadInput(f"No file is called {which}, and {unknown('workflow', name, known)}")
    return Chosen(library, name, library.files.get(name))


def _is_file(path: str) -> bool:
    return os.access(path, os.F_OK) and Path(path).is_file()
