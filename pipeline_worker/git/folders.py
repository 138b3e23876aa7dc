"""Folders that worker processes share. A lock on one says that it is in use, and dies with its holder."""

import asyncio
import fcntl
import os
import subprocess
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

# Waits for its input to close, which happens even when the worker is killed. Tools leave read-only folders,
# and a killed worker's commands may still be writing, hence the further tries.
_JANITOR = """read _
for pause in 0 0 1 5; do sleep $pause; rm -rf "$0" && exit; chmod -R u+rwX "$0"; done"""


@contextmanager
def locked(folder: Path, *, shared: bool = False) -> Iterator[bool]:
    """Try to lock a folder, without waiting. Gives False if it is taken or gone."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except (FileNotFoundError, NotADirectoryError):
        yield False
        return
    try:
        held = False
        with suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            held = os.path.samestat(os.fstat(descriptor), folder.stat())
        yield held
    finally:
        os.close(descriptor)


@asynccontextmanager
async def in_use(folder: Path) -> AsyncIterator[None]:
    """Make a folder if need be, and keep it from being swept or evicted."""
    while True:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(folder, shared=True) as held:
            if held:
                os.utime(folder)
                yield
                return
        await asyncio.sleep(0.01)


@asynccontextmanager
async def _removed_afterwards(folder: Path) -> AsyncIterator[None]:
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, folder],
        env={"PATH": os.defpath},
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        await asyncio.shield(asyncio.to_thread(janitor.communicate))


@asynccontextmanager
async def throwaway(parent: Path, prefix: str = "") -> AsyncIterator[Path]:
    """A private folder that is removed afterwards, even if this process is killed."""
    folder = parent / f"{prefix}{uuid.uuid4().hex[:16]}"
    async with in_use(folder), _removed_afterwards(folder):
        yield folder


async def remove(path: Path) -> None:
    """Remove a file or folder, whatever its permissions and depth. Symlinks are not followed."""
    if path.is_dir() and not path.is_symlink():
        async with _removed_afterwards(path):
            pass
    else:
        path.unlink(missing_ok=True)


async def sweep(parent: Path) -> None:
    """Remove the throwaway folders that nobody holds, as after a power cut."""
    for folder in list(parent.glob("*")):
        with locked(folder) as held:
            if held:
                await remove(folder)


def disk_use(folder: Path) -> int:
    """Bytes taken, at this moment, by a folder that may be changing."""
    total, pending = 0, [str(folder)]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    total += entry.stat(follow_symlinks=False).st_blocks * 512
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
    return total


async def evict(parent: Path, max_bytes: int, trash: Path) -> None:
    """Remove the least recently used folders in `parent` until the rest fit. Those in use stay.

    `trash` is a swept folder on the same disk.
    """
    folders = await asyncio.to_thread(_oldest_first, parent)
    excess = sum(size for _, size, _ in folders) - max_bytes
    for _, size, folder in folders:
        if excess <= 0:
            return
        excess -= size * await discard(folder, trash)


async def discard(folder: Path, trash: Path) -> bool:
    """Remove it unless it is in use."""
    async with throwaway(trash) as bin_:
        with locked(folder) as held:
            if held:
                # Moved in one step, so that nobody ever opens half of it.
                folder.rename(bin_ / "discarded")
            return held


def _oldest_first(parent: Path) -> list[tuple[float, int, Path]]:
    found = []
    for folder in parent.glob("*"):
        with suppress(FileNotFoundError):
            found.append((folder.stat().st_mtime, disk_use(folder), folder))
    return sorted(found)
