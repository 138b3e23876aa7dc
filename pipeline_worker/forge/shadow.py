"""A forge that reads for real, and only records what it is asked to write."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from datetime import UTC, datetime
from typing import Any, cast

from msgspec.structs import replace

from pipeline_worker.forge.protocol import Forge
from pipeline_worker.model import Change, Comment, CommentRef, Issue, LineComment, Thread

# Whatever is not named here is taken for a write, so a new method cannot leak by being forgotten.
READS = frozenset(
    """repo dialect identity is_enrolled can_write is_bot may_merge remote default_branch branch read_file
    issue change requires_signed_commits changes_from changes_at pushers is_queued ci branch_ci queue_ci
    url_of folder own_issues log reports comment comments threads has_approved""".split()  # noqa: SIM905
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

    async def relabel(
        self, number: int, add: Collection[str] = (), remove: Collection[str] = (), *, issue: bool = False
    ) -> None:
        for verb, names in (("add", add), ("remove", remove)):
            if names:
                await self._record(f"Would {verb} labels: {', '.join(names)}.")

    async def open_issue(self, title: str, description: str, labels: Collection[str] = ()) -> Issue:
        said = await self._said("open an issue", 0, f"{title}\n\n{description}")
        return Issue(0, title, description, "", said.author, labels=tuple(labels))

    async def open_change(
        self, branch: str, target: str, title: str, description: str, *, draft: bool = False
    ) -> Change:
        said = await self._said(f"open a change from {branch}", 0, f"{title}\n\n{description}")
        source = self._forge.repo.id
        return Change(
            0, title, description, "", said.author, "open", draft, "", branch, source, False, target
        )

    async def edit_change(
        self, change: Change, *, title: str | None = None, description: str | None = None
    ) -> Change:
        text = change.description if description is None else description
        await self._said("edit the change to", change.number, f"{title or change.title}\n\n{text}")
        return replace(change, title=title or change.title, description=text)

    async def _said(self, verb: str, number: int, body: str) -> Comment:
        await self._record(f"Would {verb}:\n{body}")
        now = datetime.now(UTC)
        return Comment(CommentRef(number, 0), (await self._forge.identity()).user, body, "", now, now)
