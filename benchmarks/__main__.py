"""`python -m benchmarks [--data FOLDER] [NAME ...]` prints each figure beside its target."""

import argparse
import asyncio
import importlib
import logging
import tempfile
from pathlib import Path

from benchmarks.report import Options
from pipeline_worker.logs import configure_logging

NAMES = (
    "intake",
    "pickup",
    "polling",
    "checkout",
    "fix",
    "review",
    "tasks",
    "distill",
    "guard",
    "crashes",
    "fuzz",
    "soak",
    "tui",
    "workflows",
    "ship",
    "pages",
)
VERDICTS = {True: "met", False: "MISSED", None: ""}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    parser.add_argument("--data", type=Path, help="folder of real payloads, CI logs and patches")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark {', '.join(unknown)}; choose from {', '.join(NAMES)}")
    configure_logging(logging.WARNING)
    print("| Work | Figure | Target | |\n|---|---|---|---|", flush=True)
    for name in arguments.names or NAMES:
        with tempfile.TemporaryDirectory(prefix="pw-bench-") as folder:
            options = Options(Path(folder), arguments.data and arguments.data.resolve())
            for row in asyncio.run(importlib.import_module(f"benchmarks.{name}").measure(options)):
                print(f"| {row.work} | {row.figure} | {row.target} | {VERDICTS[row.met]} |", flush=True)


main()
