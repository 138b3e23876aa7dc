"""What an earlier round has read already, so that a later one reads only the rest."""

from collections.abc import Iterator, Sequence

from pipeline_worker.errors import Refused
from pipeline_worker.git.diff import FileDiff
from pipeline_worker.settings.repository import RepoConfig
from workers.context import Context
from workers.review.findings import digest
from workers.review.selection import Selection
from workers.review.values import Covered


def settings_digest(config: RepoConfig) -> str:
    """Of the settings that change what a reading of the same code would find."""
    return digest(config.review.severity, [rule.model_dump(exclude_defaults=True) for rule in config.paths])


async def changes_since(context: Context, covered: Covered) -> list[FileDiff] | None:
    """What the author has changed, without what a rebase brought in. None if that cannot be told."""
    fetched, base = await context.code.fetch(), await context.code.base()
    if (covered.base, covered.head) == (base, context.head):
        return []
    clone = fetched.clone
    try:
        then = covered.head if covered.base == base else await clone.reapply(covered.base, covered.head, base)
        return await clone.diff(then, context.head, attributes=fetched.default) if then else None
    except Refused:  # the forge has dropped a commit that was force-pushed away
        return None


def still_to_read(
    files: Sequence[FileDiff], since: Sequence[FileDiff], read: Sequence[str], selection: Selection
) -> Iterator[FileDiff]:
    """`files` is the whole change, and `read` those of its paths that were read before `since`."""
    newer, known = {file.path: file for file in since}, set(read)
    for file in files:
        edit = newer.pop(file.path, None)
        if selection.why_left_out(file):
            continue
        if file.path not in known or (edit and selection.why_left_out(edit)):
            yield file
        elif edit:
            yield edit
    # Taking a file back out of the change can break what is left.
    yield from (file for file in newer.values() if not selection.why_left_out(file))
