"""A forge that reads for real, and only records what it is asked to write."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import Any, cast

from pipeline_worker.forge.protocol import Forge
from pipeline_worker.model import Change, Comment, CommentRef, LineComment, Thread

# Whatever is not named here is taken for a write, so a new method cannot leak by being forgotten.
READS = frozenset(
    """repo dialect identity is_enrolled can_write is_bot may_merge remote default_branch branch read_file
    issue change requires_signed_commits changes_from changes_at pushers is_queued ci branch_ci queue_ci
    log reports comment comments threads has_approved""".split()  # noqa: SIM905
)

Recorder = Callable[[str], Awaitable[None]]


def shadow(forge: Forge, record: Recorder) -> Forge:
    return cast(Forge, _Shadow(forge, record))


class _Shadow:
    def __init__(self, forge: Forge, record: Recorder) -> None:
        self._forge, self._record = forge, record

    def __getattr__(self, name: str) -> Any:
        if name in READS:
            return getattr(self._forge, name)

        async def write(*_: object, **__: object) -> None:
            await self._record(f"Would {name.replace('_', ' ')}.")

        return write

    async def post(self, number: int, body: str, *, issue: bool = False) -> Comment:
        return await self._said("comment", number, body)

    async def reply(self, thread: Thread, body: str) -> Comment:
        return await self._said("reply", thread.comments[0].ref.number, body)

    async def edit(self, ref: CommentRef, body: str) -> Comment:
        return await self._said("edit its comment to", ref.number, body)

    async def post_review(self, change: Change, summary: str, comments: Sequence[LineComment]) -> None:
        lines = [f"{line.anchor.path}:{line.anchor.line}: {line.body}" for line in comments]
        await self._said("review", change.number, "\n\n".join([summary, *lines]))

    async def _said(self, verb: str, number: int, body: str) -> Comment:
        await self._record(f"Would {verb}:\n{body}")
        now = datetime.now(UTC)
        return Comment(CommentRef(number, 0), (await self._forge.identity()).user, body, "", now, now)
