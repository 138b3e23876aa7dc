"""A full disk is a passing fault of the worker. It must not pass for a failure of the code in hand."""

import errno
import shutil
from pathlib import Path

from pipeline_worker.errors import RetryLater

LEAST_FREE_BYTES = 16 << 20
FULL = "The disk that I work on is full. Free some of it, or lower the limits of my caches."


def is_out_of_room(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def need_room(folder: Path) -> None:
    """Programs have many ways to say that they could not write, so we look for ourselves."""
    if folder.exists() and shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
        raise RetryLater(FULL)
