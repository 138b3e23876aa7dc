"""What a benchmark is given, and what it reports."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

HEADER = "| Work | Figure | Target | |\n|---|---|---|---|"
VERDICTS = {True: "met", False: "**missed**", None: ""}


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

    def __str__(self) -> str:
        return f"| {self.work} | {self.figure} | {self.target} | {VERDICTS[self.met]} |"


def at_both_sizes(usual: Mapping[str, object], tenfold: Mapping[str, object]) -> list[Row]:
    return [Row(work, f"{figure}; {tenfold[work]}") for work, figure in usual.items()]


def fill_in(page: Path, name: str, lines: Iterable[object]) -> None:
    """Replace what stands between the page's two markers for `name`, if it has them."""
    opening, closing = f"<!-- bench: {name} -->\n", "<!-- end -->"
    before, found, rest = page.read_text(encoding="utf-8").partition(opening)
    if found:
        between = "".join(f"{line}\n" for line in lines)
        page.write_text(f"{before}{opening}\n{between}\n{rest[rest.index(closing) :]}", encoding="utf-8")
