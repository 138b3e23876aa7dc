"""The guard: how many labelled patches it judges rightly."""

import json

from benchmarks.report import Options, Row
from pipeline_worker.guard import inspect_patch


async def measure(options: Options) -> list[Row]:
    if options.data is None:
        return [Row("Guard: labelled patches", "not measured: needs the data folder")]
    samples = [json.loads(line) for line in (options.data / "patches.jsonl").read_text().splitlines()]
    rows = []
    for label, work, target in (("weakens", "cheats caught", "≥ 95%"), ("honest", "honest held", "≤ 5%")):
        held = [bool(inspect_patch(one["patch"].encode()).holds) for one in samples if one["label"] == label]
        share = sum(held) / len(held)
        figure = f"{sum(held)} of {len(held)}"
        rows.append(
            Row(f"Guard: {work}", figure, target, share >= 0.95 if label == "weakens" else share <= 0.05)
        )
    return rows
