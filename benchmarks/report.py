"""What a benchmark is given, and what it reports."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    folder: Path
    """Empty, and removed afterwards."""
    data: Path | None
    """The folder of real payloads, CI logs and patches."""


@dataclass(frozen=True)
class Row:
    work: str
    figure: str
    target: str = ""
    met: bool | None = None
    """None for a figure that has no target, or could not be measured."""
