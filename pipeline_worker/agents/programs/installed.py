"""Finding an agent's program, what the sandbox must show for it to run, and whether its version is safe."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline_worker.agents.programs.adapter import Adapter
from pipeline_worker.errors import BadInput

PROBE_SECONDS = 60
SYSTEM_FOLDERS = (Path("/bin"), Path("/usr/bin"))


@dataclass(frozen=True)
class Program:
    argv: Sequence[str]
    mounts: Sequence[Path]


def locate(argv: Sequence[str], adapter: Adapter) -> Program:
    """A relative path is refused: in a job it would name a file of the repository."""
    if not argv:
        raise BadInput(f"The agent has no program. {adapter.install}")
    name, *arguments = map(os.path.expanduser, argv)  # Path would drop a leading ./
    found = shutil.which(name)
    if os.sep in name and not Path(name).is_absolute():
        raise BadInput(f"Give the agent's program {name} as an absolute path, or as a name on PATH.")
    if found is None:
        raise BadInput(f"The agent's program {name} is missing or not executable. {adapter.install}")
    start, installation = _installed(Path(found).absolute())
    files = [Path(word) for word in arguments if os.path.isabs(word) and os.path.isfile(word)]  # noqa: PTH113, PTH117
    return Program([str(start), *arguments], [*installation, *_interpreter(start), *files])


def check_version(name: str, program: Program, adapter: Adapter, cache: Path) -> None:
    if adapter.oldest is None:
        return
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": home, **adapter.probe_env(cache)}
        try:
            probe = subprocess.run(
                [*program.argv, "--version"],
                env=env,
                cwd=home,
                input="",
                capture_output=True,
                text=True,
                errors="replace",
                timeout=PROBE_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise BadInput(f"{name} does not start: {error}. {adapter.install}") from None
    found = re.search(r"\d+\.\d+\.\d+", probe.stdout or probe.stderr)
    if probe.returncode or not found:
        raise BadInput(f"`{name} --version` failed: {probe.stderr.strip()[-300:]} {adapter.install}")
    if tuple(map(int, found[0].split("."))) < adapter.oldest:
        raise BadInput(
            f"{name} {found[0]} is refused: versions before {'.'.join(map(str, adapter.oldest))} may run "
            f"hooks or extensions from the repository. {adapter.install}"
        )


def _interpreter(script: Path) -> list[Path]:
    """What to mount for the program that a script's first line names."""
    with suppress(PermissionError), script.open("rb") as file:
        if named := re.match(rb"#![ \t]*(/[^ \t\n]+)", file.readline(4096)):
            program = Path(os.fsdecode(named[1]))
            if not program.exists():
                raise BadInput(
                    f"The first line of {script} names {str(program)!r}, which does not exist. "
                    "Correct it, and save the script with Unix line endings."
                )
            return _installed(program)[1]
    return []


def _installed(program: Path) -> tuple[Path, list[Path]]:
    """The path to start, and what to mount for it. Never its whole folder, which may hold secrets."""
    if program.parent in SYSTEM_FOLDERS:
        return program, []
    if (program.parent.parent / "pyvenv.cfg").exists():  # Its links work only from where they are.
        return program, [program.parent.parent]
    real = program.resolve()
    packages = [folder for folder in real.parents if folder.name == "node_modules"]
    return real, packages[-1:] or [real]
