"""How repository code is confined."""

from typing import Literal

from pipeline_worker.settings.section import Section


class SandboxSettings(Section):
    mode: Literal["auto", "bubblewrap", "no-execution"] = "auto"
