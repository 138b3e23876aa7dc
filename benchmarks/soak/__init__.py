"""The soak: nothing may be lost, written twice, overwritten or left behind."""

import sys
import time

from benchmarks.report import Options, Row
from benchmarks.soak.run import Plan, soak


async def measure(options: Options, plan: Plan | None = None) -> list[Row]:
    plan, began = plan or Plan(), time.monotonic()
    outcome = await soak(plan, options.folder)
    counts = {
        "Lost events": outcome.lost,
        "Repeated writes": outcome.repeated,
        "Overwritten commits": outcome.overwritten,
        "Leftover processes and folders": outcome.left,
        "Processes that died unaided": outcome.died,
    }
    for name, cases in counts.items():
        for case in cases:
            print(f"{name}: {case}\n", file=sys.stderr)
    faults = ", ".join(f"{count:,} {name}" for name, count in outcome.happened.most_common())
    size = f"{outcome.changes:,} changes in {plan.repositories} repositories, seed {plan.seed}"
    return [
        Row(f"Soak of {size}", f"{(time.monotonic() - began) / 60:.0f} min; {faults}"),
        *(Row(name, str(len(cases)), "0", not cases) for name, cases in counts.items()),
        Row("Comments posted twice, and one deleted by the bot", str(outcome.withdrawn)),
    ]
