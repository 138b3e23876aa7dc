"""Which of the host's folders make the operator's tools work, without the settings kept beside them."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline_worker.errors import BadInput

SYSTEM = tuple(Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "nix/store"))
_LIBRARIES = ("lib", "lib64", "libexec", "include")
# What else belongs to an installation, by a file that identifies its kind. The folder above `bin` is never
# taken whole: Cargo's holds registry tokens, and ~/.local holds everything.
_PARTS = {
    "pyvenv.cfg": ("pyvenv.cfg",),
    "shims": ("bin", "shims", "versions", "version", "plugins", "installs", "pyenv.d", "rbenv.d"),
    "conda-meta": ("share", "ssl"),
    "go.env": ("go.env", "VERSION", "pkg", "src"),
    "bin/javac": ("conf", "jmods", "release"),
    "bin/m2.conf": ("boot", "conf/logging"),
    "Cellar": ("Cellar", "opt", "share"),
}


@dataclass(frozen=True)
class Tools:
    path: tuple[Path, ...]
    """The folders on PATH, in order."""
    mounts: tuple[Path, ...]
    env: dict[str, str]


def find_tools(toolchains: Sequence[Path], private: Sequence[Path], *, confined: bool) -> Tools:
    """`private` folders, and those above them, are never mounted."""

    def exposes(folder: Path) -> bool:
        return any(secret.is_relative_to(folder.resolve()) for secret in private)

    for folder in toolchains:
        if not folder.is_absolute() or not folder.is_dir() or exposes(folder):
            raise BadInput(
                f"sandbox.toolchains: {folder} must be the absolute path of a folder, and must not hold the "
                "worker's home, settings or data. Name the toolchain's own folder."
            )
    declared = [folder / "bin" if (folder / "bin").is_dir() else folder for folder in toolchains]
    inherited = [Path(os.path.normpath(entry)) for entry in os.get_exec_path() if entry.startswith("/")]
    ours = Path(sys.executable).parent
    # Unconfined, the user's own environment comes first.
    ordered = [*declared, ours, *inherited] if confined else [*declared, *inherited, ours]
    path = [each for each in dict.fromkeys(ordered) if each.is_dir() and not (confined and exposes(each))]

    found = set(toolchains)
    for folder in (*path, interpreter().parent):
        found.update(_installation(folder))
        found.update(_link_targets(folder))
    env = {
        name: os.environ[name] for name in ("JAVA_HOME", "DOTNET_ROOT", "PYENV_VERSION") if name in os.environ
    }
    rustup = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
    if rustup.is_dir():
        found.add(rustup)
        env["RUSTUP_HOME"] = str(rustup)
    usable = {each for each in found if each.exists() and not exposes(each) and each not in SYSTEM}
    mounts = sorted(each for each in usable if usable.isdisjoint(each.parents))
    return Tools(tuple(path), tuple(mounts), env)


def interpreter() -> Path:
    """The Python that we run on, outside any virtual environment."""
    return Path(sys.executable).resolve()


def _from_distribution(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in SYSTEM) and not path.is_relative_to("/usr/local")


def _installation(programs: Path) -> Iterator[Path]:
    """A folder of programs, and what they need around them."""
    packages = [folder for folder in (programs, *programs.parents) if folder.name == "node_modules"]
    yield packages[-1] if packages else programs
    prefix = programs.parent
    if programs.name in ("bin", "sbin", "shims") and prefix != Path.home():
        yield from (prefix / name for name in _LIBRARIES)
        for marker, names in _PARTS.items():
            if os.path.exists(prefix / marker):  # noqa: PTH110 (Path.exists raises on a folder closed to us)
                yield from (prefix / name for name in names)


def _link_targets(programs: Path, hops: int = 4) -> Iterator[Path]:
    """Installers such as pipx and npm, and virtual environments, put only symlinks on PATH."""
    if _from_distribution(programs) or not os.access(programs, os.R_OK):
        return
    folders = set()
    for link in programs.iterdir():
        if link.is_symlink() and os.path.isfile(link) and os.access(link, os.X_OK):  # noqa: PTH113
            target = Path(os.path.normpath(programs / link.readlink()))
            if target.parent.name == "bin" or "node_modules" in target.parts:
                folders.add(target.parent)
            else:
                yield target
    for folder in folders - {programs}:
        yield from _installation(folder)
        if hops:
            yield from _link_targets(folder, hops - 1)
