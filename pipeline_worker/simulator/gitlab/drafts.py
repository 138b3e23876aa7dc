"""Routes about draft notes, with their traps: a draft is judged only when published, and fails silently."""

from contextlib import suppress
from dataclasses import dataclass

from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.changes import Change
from pipeline_worker.simulator.gitlab import notes
from pipeline_worker.simulator.gitlab.access import MERGE_REQUEST, GitLabCall, flag, required
from pipeline_worker.simulator.gitlab.merge_requests import find_change
from pipeline_worker.simulator.routing import Answer, Json, Refusal, Routes, only

routes = Routes(MERGE_REQUEST + "/draft_notes")


@dataclass(eq=False)
class Draft:
    id: int
    change: Change
    author: Account
    note: str
    position: Json | None
    thread_id: str | None
    resolves: bool


def _shape(draft: Draft) -> Json:
    return {
        "id": draft.id,
        "author_id": draft.author.id,
        "merge_request_id": draft.change.id,
        "note": draft.note,
        "position": draft.position,
        "discussion_id": draft.thread_id,
        "resolve_discussion": draft.resolves,
    }


def _own(call: GitLabCall) -> list[Draft]:
    change = find_change(call)
    return [draft for draft in call.forge.drafts if draft.change is change and draft.author == call.user]


def _take(call: GitLabCall) -> Draft:
    draft = only((draft for draft in _own(call) if draft.id == call.number("id")), "404 Draft Note Not Found")
    call.forge.drafts.remove(draft)
    return draft


async def _publish(draft: Draft) -> None:
    change = draft.change
    with suppress(Refusal):
        if draft.thread_id:
            thread = only(thread for thread in change.discussions if thread.id == draft.thread_id)
        elif draft.position:
            thread = await notes.line_thread(change, draft.position)
        else:
            thread = change.new_thread(resolvable=True)
        await notes.write(thread, draft.author, draft.note)
        if draft.thread_id:
            await thread.resolve(draft.author, draft.resolves)


@routes.on("GET")
async def list_drafts(call: GitLabCall) -> list[Json]:
    return [_shape(draft) for draft in _own(call)]


@routes.on("POST", action="draft")
async def create_draft(call: GitLabCall) -> Answer:
    text, body = notes.checked_text(required(call, "note")), call.body
    place = body.get("position"), body.get("in_reply_to_discussion_id")
    draft = Draft(
        call.forge.next_id(), find_change(call), call.user, text, *place, flag(call, "resolve_discussion")
    )
    call.forge.drafts.append(draft)
    return Answer(_shape(draft), 201)


@routes.on("DELETE /{#id}")
async def delete_draft(call: GitLabCall) -> Answer:
    _take(call)
    return Answer(status=204)


@routes.on("PUT /{#id}/publish", action="review")
async def publish_draft(call: GitLabCall) -> Answer:
    await _publish(_take(call))
    return Answer(status=204)


@routes.on("POST /bulk_publish", action="review")
async def publish_all(call: GitLabCall) -> Answer:
    drafts = _own(call)
    call.forge.drafts = [draft for draft in call.forge.drafts if draft not in drafts]
    for draft in drafts:
        await _publish(draft)
    if summary := call.body.get("note"):
        await notes.write(find_change(call).new_thread(), call.user, summary)
    return Answer(status=204)
