"""The commands that need no repository: how soon they start, and how they fare with large input."""

import sys
from pathlib import Path

from benchmarks.report import Options, Row
from benchmarks.service import COMMAND, environment_of
from benchmarks.timing import Terminal

TRIES = 7
TARGET = 0.3
PLANTED = "src/rows.rs:41:9: error: cannot find value `last_row` in this scope"
PATCH = "--- a/rows.py\n+++ b/rows.py\n@@ -1 +1 @@\n-LAST = 1\n+LAST = 2\n"
WITHOUT_INPUT = ("completion bash", "workflow actions", "workflow schema", "workflow show fix-ci", "demo")
# A process inherits its parent's peak memory, so a small parent has to do the measuring.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


async def measure(options: Options) -> list[Row]:
    terminal, rows = Terminal(options.folder, environment_of(options.folder, {})), []
    (options.folder / "small.log").write_text(PLANTED)
    (options.folder / "small.patch").write_text(PATCH)
    for arguments in (["--help"], ["guard", "small.patch"], ["distill", "small.log"]):
        cost = await terminal.typical(*arguments, tries=TRIES)
        rows.append(Row(f"Start-up of `{arguments[0]}`", str(cost), f"≤ {TARGET} s", cost.seconds <= TARGET))
    rows += [await _distill(terminal, megabytes) for megabytes in (5, 50)]
    rows += [await _guard(terminal, files) for files in (10, 100)]
    return rows + [Row(f"`{words}`", str(await terminal.run(*words.split()))) for words in WITHOUT_INPUT]


def _write_log(log: Path, lines: int) -> None:
    """Each line has 100 bytes."""
    with log.open("w") as file:
        for number in range(1, lines + 1):
            passed = f"test rows::handles_error_{number} ... \x1b[32mok\x1b[0m"
            file.write(
                f"2026-01-02T03:04:05.{number:07}Z {PLANTED if number == lines // 3 else passed:<70}\n"
            )


async def _distill(terminal: Terminal, megabytes: int) -> Row:
    _write_log(terminal.folder / "big.log", megabytes * 10_000)
    cost = await terminal.call(sys.executable, "-P", "-c", PEAK, COMMAND, "distill", "big.log")
    *excerpt, peak = cost.printed.splitlines()
    memory, found = int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6, PLANTED in excerpt
    figure = f"{cost}, {memory:.0f} MB, error {'found' if found else 'lost'}"
    met = found and cost.seconds <= 2 and memory <= 150
    return Row(f"`distill` on a {megabytes} MB log", figure, "≤ 2 s, ≤ 150 MB", met)


async def _guard(terminal: Terminal, files: int) -> Row:
    tests = "".join(
        f" def test_{n}(cart):\n-    assert total(cart, {n}) == 1\n+    assert total(cart, {n}) == 2\n"
        for n in range(10)
    )
    header = "--- a/test_{0}.py\n+++ b/test_{0}.py\n@@ -1,20 +1,20 @@\n"
    (terminal.folder / "big.patch").write_text("".join(header.format(n) + tests for n in range(files)))
    return Row(f"`guard` on {files * 10:,} changed assertions", str(await terminal.run("guard", "big.patch")))
