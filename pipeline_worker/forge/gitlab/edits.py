"""Which notes have been edited. REST cannot say: a reaction or a resolve moves `updated_at` too."""

import asyncio
import hashlib
from collections.abc import Sequence

from pipeline_worker.errors import Refused
from pipeline_worker.forge.gitlab.client import ProjectApi
from pipeline_worker.forge.gitlab.payloads import Note

# Inside GitLab's limit on a query's complexity.
NOTES_PER_QUERY = 30
EDITED = b"edited"
"""In place of the digest of a first text that we never saw."""


def _digest(note: Note) -> bytes:
    return hashlib.sha256(note.body.encode()).digest()


def remember_new(api: ProjectApi, note: Note) -> None:
    api.shared.first_texts.put(note.id, _digest(note))


def remember_edit(api: ProjectApi, note: Note) -> None:
    api.shared.first_texts.put(note.id, EDITED)


async def edited_among(api: ProjectApi, notes: Sequence[Note]) -> set[int]:
    """Asks GraphQL only about a note that was touched before we first saw it."""
    kept = api.shared.first_texts
    first = {
        note.id: _digest(note) if note.updated_at == note.created_at else kept.peek(note.id) for note in notes
    }
    unknown = [note for note in notes if first[note.id] is None]
    batches = [unknown[start : start + NOTES_PER_QUERY] for start in range(0, len(unknown), NOTES_PER_QUERY)]
    for answers in await asyncio.gather(*(_first_texts(api, batch) for batch in batches)):
        first |= answers
    for note_id, digest in first.items():
        kept.put(note_id, digest or EDITED)
    return {note.id for note in notes if first[note.id] != _digest(note)}


async def _first_texts(api: ProjectApi, notes: Sequence[Note]) -> dict[int, bytes]:
    fields = " ".join(
        f'n{note.id}: note(id: "gid://gitlab/Note/{note.id}") {{ lastEditedBy {{ id }} }}' for note in notes
    )
    try:
        data = await api.graphql(f"query Edits {{ {fields} }}")
    except Refused:
        data = {}  # An old server cannot say. Counting them as edited is safe: edited commands do not run.
    return {
        note.id: _digest(note) if data.get(f"n{note.id}") == {"lastEditedBy": None} else EDITED
        for note in notes
    }
