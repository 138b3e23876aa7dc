"""A forge that puts each write on record before it makes it."""

from collections.abc import Awaitable, Callable
from typing import Any, cast

from pipeline_worker.errors import Problem
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.forge.shadow import READS
from pipeline_worker.model import Change, CommentRef, Job, Thread

MAX_QUOTED = 120

Recorder = Callable[..., Awaitable[None]]
"""Takes the text, and `failed=True` for a write that was then refused or got no answer."""


def audited(forge: Forge, record: Recorder) -> Forge:
    return cast(Forge, _Audited(forge, record))


class _Audited:
    def __init__(self, forge: Forge, record: Recorder) -> None:
        self._forge, self._record = forge, record

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._forge, name)
        if name in READS:
            return method

        async def write(*values: object, **options: object) -> object:
            named = [f"{option}={_brief(value)}" for option, value in options.items() if value]
            text = " ".join([name.replace("_", " "), *map(_brief, values), *named])
            await self._record(text)
            try:
                return await method(*values, **options)
            except Problem as problem:
                await self._record(f"{name.replace('_', ' ')}: {problem}", failed=True)
                raise

        return write


def _brief(value: object) -> str:
    match value:
        case str():
            return f"“{' '.join(value[:MAX_QUOTED].split())}{'…' * (len(value) > MAX_QUOTED)}”"
        case Change():
            return f"{value.number} at {value.head}"
        case CommentRef():
            return f"comment {value.id}"
        case Thread():
            return f"the thread of comment {value.comments[0].ref.id}"
        case Job():
            return _brief(value.name)
        case list() | tuple() | set():
            shown = [_brief(item) for item in value if isinstance(item, str | Job)]
            return f"[{', '.join(shown) or len(value)}]"
    return str(value)
