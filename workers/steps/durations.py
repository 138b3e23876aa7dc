"""How long a turn or a command may take."""

from typing import Literal

from workers.context import Context
from workers.local.values import in_place

Limit = Literal["turn_minutes", "long_turn_minutes", "check_minutes"]


def time_allowed(context: Context, limit: Limit, wanted: float | None) -> float:
    """Seconds. A workflow can only shorten the limit, unless it is the user's own and they have set none."""
    limits = context.services.settings.limits
    if wanted and in_place(context) and limit not in limits.model_fields_set:
        return wanted
    longest: float = 60 * getattr(limits, limit)
    return min(wanted or longest, longest)
