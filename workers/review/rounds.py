"""What an earlier round has read already, so that a later one reads only the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pipeline_worker.errors import Refused
from pipeline_worker.git.diff import FileDiff
from pipeline_worker.settings.repository import RepoConfig
from workers.context import Context
from workers.review.findings import digest
from workers.review.selection import Selection
from workers.review.values import Covered


@dataclass(frozen=True)
class HeadStart:
    commit: str = ""
    """The one that was read; empty if this round starts from nothing."""
    read: frozenset[str] = frozenset()
    edits: Mapping[str, FileDiff] = field(default_factory=dict)
    """What the author has changed since, without what a rebase brought in."""
    masked: frozenset[str] = frozenset()
    renamed: Mapping[str, str] = field(default_factory=dict)

    def still_to_read(self, files: Sequence[FileDiff], selection: Selection) -> Iterator[FileDiff]:
        """`files` is the whole change."""
        edits = dict(self.edits)
        for file in files:
            edit = edits.pop(file.path, None)
            if selection.why_left_out(file):
                continue
            if file.path not in self.read or (edit and selection.why_left_out(edit)):
                yield file
            elif edit:
                yield edit
        # Taking a file back out of the change can break what is left.
        yield from (file for file in edits.values() if not selection.why_left_out(file))


def settings_digest(config: RepoConfig) -> str:
    """Of the settings that change what a reading of the same code would find."""
    return digest(config.review.severity, [rule.model_dump(exclude_defaults=True) for rule in config.paths])


def instructed(context: Context) -> bool:
    return bool(context.request and context.request.text)


async def head_start(context: Context, covered: Covered | None) -> HeadStart:
    since = await _changes_since(context, covered) if covered else None
    if covered is None or since is None:
        return HeadStart()
    edits, renamed = {file.path: file for file in since}, {file.old_path: file.path for file in since}
    # A maintainer's instructions ask for a fresh look.
    if instructed(context) or not covered.paths or covered.settings != settings_digest(context.config):
        return HeadStart(renamed=renamed)
    # Only reading all of such a file again can tell whether its secret has gone.
    reopened = edits.keys() & covered.masked
    read, masked = frozenset(covered.paths) - reopened, frozenset(covered.masked) - reopened
    return HeadStart(covered.head, read, edits, masked, renamed)


async def _changes_since(context: Context, covered: Covered) -> list[FileDiff] | None:
    """None if that cannot be told, as after a rebase with conflicts."""
    fetched, base = await context.code.fetch(), await context.code.base()
    if (covered.base, covered.head) == (base, context.head):
        return []
    clone = fetched.clone
    try:
        then = covered.head if covered.base == base else await clone.reapply(covered.base, covered.head, base)
        return await clone.diff(then, context.head, attributes=fetched.default) if then else None
    except Refused:  # the forge has dropped a commit that was force-pushed away
        return None
