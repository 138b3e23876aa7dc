"""How one worker runs commands, and where it keeps their files."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from pipeline_worker.sandbox.launch import Bubblewrap, Extras, Unconfined
from pipeline_worker.sandbox.protocol import Mode
from pipeline_worker.sandbox.spares import Spares
from pipeline_worker.settings.sandbox import SandboxSettings


@dataclass(frozen=True)
class Confinement:
    mode: Mode
    launcher: Bubblewrap | Unconfined | None
    settings: SandboxSettings
    folder: Path
    spares: Spares
    why_not: str = ""
    """Why nothing is executed, and the remedy."""
    tools: str = ""
    """Changes when the tools that commands see do, so that set-ups made with others are not reused."""

    def egress(self, public_hosts: Sequence[str]) -> AbstractAsyncContextManager[Extras]:
        """A proxy to the declared indexes and to these hosts, where one is needed."""
        if self.mode != "bubblewrap" or not (self.settings.indexes or public_hosts):
            return nullcontext(Extras())
        from pipeline_worker.sandbox.egress.proxy import serve

        return serve(self.settings.indexes, public_hosts)
