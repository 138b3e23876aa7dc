"""How repository code is confined."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from pipeline_worker.settings.section import Section


class SandboxSettings(Section):
    mode: Literal["auto", "bubblewrap", "no-execution"] = Field(
        "auto",
        description="`auto` executes nothing where bubblewrap cannot run; `bubblewrap` refuses to start.",
    )
    memory_mb: int = Field(4096, ge=64, description="Memory for one command and all that it starts.")
    processes: int = Field(2048, ge=16, description="Processes and threads for one command.")
    disk_mb: int = Field(10240, ge=1, description="Disk for one job: checkout, dependencies and /tmp.")
    output_mb: int = Field(64, ge=1, description="Output of one command.")
    change_mb: int = Field(50, ge=1, description="Total size of the files that one job changes.")
    toolchains: list[Path] = Field(
        default=[], description="More folders to mount read-only. Each one's `bin` goes first on PATH."
    )
