from typing import Any

from bot.web.operations import gates, pipelines, repositories, runs
from bot.web.operations.definition import Operation

OPERATIONS: list[Operation[Any, Any]] = [
    value
    for module in (pipelines, runs, gates, repositories)
    for value in vars(module).values()
    if isinstance(value, Operation)
]
