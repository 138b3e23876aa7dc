"""The way in: `async with simulate("github", folder) as forge`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from pipeline_worker.model import ForgeName
from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.changes import Change
from pipeline_worker.simulator.ci import Annotation, JobSpec
from pipeline_worker.simulator.github.site import GitHub
from pipeline_worker.simulator.gitlab.site import GitLab
from pipeline_worker.simulator.gitstore import Entry
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.server import serving
from pipeline_worker.simulator.site import Options, SimulatedForge

__all__ = ["Account", "Annotation", "Change", "Entry", "JobSpec", "Repository", "SimulatedForge", "simulate"]


@asynccontextmanager
async def simulate(name: ForgeName, folder: Path, **options: Any) -> AsyncIterator[SimulatedForge]:
    """Serve a forge on loopback, with its files in `folder`. `options` are the fields of `Options`."""
    home = folder.resolve() / name
    home.mkdir(parents=True, exist_ok=True)
    forge = (GitHub if name == "github" else GitLab)(home, Options(**options))
    try:
        async with serving(forge):
            yield forge
    finally:
        await forge.stop()
    if forge.crashes:
        raise forge.crashes[0]
