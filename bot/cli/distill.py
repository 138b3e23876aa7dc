"""`pipeline-worker distill`."""

import sys
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter

from pipeline_worker import distill as distiller
from pipeline_worker.distill.causes import digest, normalised
from pipeline_worker.errors import BadInput


def distill(
    log: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    budget: int = 4000,
    json: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Print the part of a CI log that explains its failure.

    Args:
        log: The job's log file, or - for standard input.
        budget: The most characters that the excerpt may have.
        json: Print the excerpt with the failure's kind, fingerprint, headline and command, as JSON.
    """
    result = distiller.distill(_read(log), budget)
    if json:
        # Scripts group logs by this, so one that names no cause is known by its excerpt.
        fingerprint = result.fingerprint or digest(normalised(line) for line in result.excerpt.split("\n"))
        output = msgspec.json.encode(msgspec.structs.asdict(result) | {"fingerprint": fingerprint}) + b"\n"
    else:
        output = f"{result.excerpt}\n"[:budget].encode()
    sys.stdout.buffer.write(output)


def _read(log: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if log == "-" else Path(log).read_bytes()
    except OSError as error:
        raise BadInput(
            f"Cannot read {log}: {error.strerror}. Name a log file, or - for standard input."
        ) from error
