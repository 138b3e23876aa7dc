"""`python -m benchmarks [--data FOLDER] [--write] [NAME ...]` prints each figure beside its target."""

import argparse
import asyncio
import importlib
import logging
import os
import platform
import sys
import tempfile
import time
import traceback
from pathlib import Path

from benchmarks.report import HEADER, Options, Row, fill_in
from pipeline_worker.logs import configure_logging

USUAL = (
    *("startup", "review", "fix", "pickup", "intake", "checkout", "throughput"),
    *("pages", "api", "ship", "commands", "workflows", "tasks", "tui"),
    *("polling", "distill", "guard"),
)
ONLY_WHEN_NAMED = ("crashes", "fuzz", "soak")
PAGE = Path(__file__).parent.parent / "docs/performance.md"


def parse_arguments() -> argparse.Namespace:
    names = ", ".join(USUAL + ONLY_WHEN_NAMED)
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    parser.add_argument("--data", type=Path, help="folder of real payloads, CI logs and patches")
    parser.add_argument("--write", action="store_true", help="put the figures into docs/performance.md")
    parser.add_argument(
        "--limit", type=float, default=600, help="seconds after which a usual benchmark fails"
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"any of {names}; by default all but the last three"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*USUAL, *ONLY_WHEN_NAMED}:
        parser.error(f"no benchmark {', '.join(unknown)}; choose from {names}")
    return arguments


async def measure(name: str, data: Path | None, limit: float) -> list[Row]:
    with tempfile.TemporaryDirectory(prefix="pw-bench-") as folder:
        module = importlib.import_module(f"benchmarks.{name}")
        async with asyncio.timeout(limit if name in USUAL else None):
            rows: list[Row] = await module.measure(Options(Path(folder), data and data.resolve()))
    return rows


def circumstances(name: str, seconds: float, load: float) -> str:
    machine = f"{os.cpu_count()} cores at a load of {load:.1f}, Python {platform.python_version()}"
    return f"`make bench ARGS={name}`: {seconds:.0f} s on {machine}."


def main() -> None:
    arguments, failed = parse_arguments(), []
    configure_logging(logging.WARNING)
    for name in arguments.names or USUAL:
        began, load = time.monotonic(), os.getloadavg()[0]
        try:
            rows = asyncio.run(measure(name, arguments.data, arguments.limit))
        except Exception:
            traceback.print_exc()
            failed.append(name)
            continue
        lines = [HEADER, *rows, "", circumstances(name, time.monotonic() - began, load)]
        print(*lines, "", sep="\n", flush=True)
        if arguments.write:
            fill_in(PAGE, name, lines)
    if failed:
        sys.exit(f"These benchmarks failed, and have no new figures: {', '.join(failed)}")


main()
