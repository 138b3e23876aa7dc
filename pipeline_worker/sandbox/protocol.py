"""What agents and checks may do with a checkout."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

Access = Literal["read", "edit", "full"]
"""Read files; also change them; also run commands."""

Mode = Literal["bubblewrap", "no-execution", "unconfined"]
Limit = Literal["memory", "processes", "disk", "output"]

CHECKOUT = "/job/checkout"
"""Where commands find the checkout under bubblewrap. Unconfined, it is `Workspace.path()`."""
HOME = "/job/home"


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    timeout: float
    stdin: bytes = b""
    env: Mapping[str, str] = field(default_factory=dict)
    """Added to a minimal environment; nothing of the worker's is inherited."""
    writable: bool = True
    """False mounts the checkout read-only."""
    mounts: Sequence[Path] = ()
    """Host folders made visible, read-only, at the same path."""
    ports: Mapping[int, Path] = field(default_factory=dict)
    """Loopback ports inside the sandbox, each relayed to a unix socket on the host.

    In unconfined mode they are ports of the host itself, so choose free ones.
    """
    if_cancelled: Callable[["Finished"], None] | None = None
    """Is given what the command had printed by then."""
    on_output: Callable[[bytes], None] | None = None
    """Is given its standard output as that comes."""


@dataclass(frozen=True)
class Finished:
    exit_code: int
    stdout: bytes
    stderr: bytes
    timed_out: bool = False
    limit: Limit | None = None
    """The limit for which the command was stopped, if any. `stderr` ends with a line about it."""


class Workspace(Protocol):
    """A throwaway checkout. It is made on first use, so work that reads only a diff pays for none."""

    @property
    def mode(self) -> Mode: ...

    async def path(self) -> Path:
        """The checkout on the host. Everything in it is untrusted, symlinks included."""

    async def run(self, command: Command) -> Finished:
        """Run in the checkout. Cancelling or timing out leaves no process behind.

        Raises `NeedsPerson` in no-execution mode.
        """

    async def write_home(self, name: str, content: bytes) -> str:
        """Put a file in the job's own HOME, outside the checkout. Returns its path as commands see it."""
