"""Telling when a story has played out."""

from pipeline_worker.simulator.site import SimulatedForge
from pipeline_worker.store.lanes import Lanes

SOON_SECONDS = 5
"""Long enough to include the first retries after a fault."""


async def is_quiet(forge: SimulatedForge, lanes: Lanes) -> bool:
    """Whether neither the forge nor the service has anything to do soon. Each can set the other going."""
    delivered = len(forge.deliveries)
    idle = not forge.busy and await lanes.is_idle(SOON_SECONDS)
    return idle and not forge.busy and delivered == len(forge.deliveries)
