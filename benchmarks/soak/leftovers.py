"""What a service that has nothing in hand should not have left behind."""

from collections.abc import Iterable
from pathlib import Path

import psutil

THROWAWAY = ("sandbox/jobs", "git/clones")


def folders_left(data: Iterable[Path], temporary: Path) -> list[Path]:
    parents = [temporary, *(folder / name for folder in data for name in THROWAWAY)]
    return [one for parent in parents for one in parent.glob("*")]


def processes_left(folders: Iterable[Path]) -> list[str]:
    """Those that name one of the folders, or work in one. Orphans have no parent to be found by."""
    names, left = [str(folder) for folder in folders], []
    for process in psutil.process_iter(["cmdline", "cwd"]):
        line = " ".join([process.info["cwd"] or "", *(process.info["cmdline"] or ())])
        left += [line] * any(name in line for name in names)
    return left
