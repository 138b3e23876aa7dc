"""The guard: how many labelled patches it judges rightly, how fast it starts, and how its time grows."""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.report import Options, Row
from pipeline_worker.guard import inspect_patch


async def measure(options: Options) -> list[Row]:
    return [*_accuracy(options.data), _start_up(options.folder), _growth()]


def _accuracy(data: Path | None) -> list[Row]:
    if data is None:
        return [Row("Guard: labelled patches", "not measured: needs the data folder")]
    samples = [json.loads(line) for line in (data / "patches.jsonl").read_text().splitlines()]
    rows = []
    for label, work, target in (("weakens", "cheats caught", "≥ 95%"), ("honest", "honest held", "≤ 5%")):
        held = [bool(inspect_patch(one["patch"].encode()).holds) for one in samples if one["label"] == label]
        share = sum(held) / len(held)
        figure = f"{sum(held)} of {len(held)}"
        rows.append(
            Row(f"Guard: {work}", figure, target, share >= 0.95 if label == "weakens" else share <= 0.05)
        )
    return rows


def _patch(files: int) -> bytes:
    """Test files in each of which ten expected values change."""
    tests = "".join(
        f" def test_{n}(cart):\n-    assert total(cart, {n}) == 1\n+    assert total(cart, {n}) == 2\n"
        for n in range(10)
    )
    header = "--- a/test_{0}.py\n+++ b/test_{0}.py\n@@ -1,20 +1,20 @@\n"
    return "".join(header.format(number) + tests for number in range(files)).encode()


def _start_up(folder: Path) -> Row:
    path = folder / "small.patch"
    path.write_bytes(_patch(1))
    argv = [sys.executable, "-P", "-c", "from bot.cli import main; main()", "guard", str(path)]
    walls, before = [], sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run(argv, check=True, capture_output=True)
        walls.append(time.perf_counter() - start)
    cpu = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / len(walls)
    wall = sorted(walls)[2]
    return Row(
        "Guard: the command on a small patch", f"{wall:.2f} s ({cpu:.2f} s CPU)", "≤ 0.3 s", wall <= 0.3
    )


def _growth() -> Row:
    figures = []
    for files in (100, 1000):
        patch, start = _patch(files), time.process_time()
        inspect_patch(patch)
        figures.append(f"{files} files ({len(patch) // 1000} kB) in {time.process_time() - start:.2f} s")
    return Row("Guard: CPU time as a patch of tests grows", ", ".join(figures))
