"""Routes about notes and discussions, on merge requests and issues."""

from typing import Any
from zlib import crc32

from pipeline_worker.simulator.accounts import Account, at_least
from pipeline_worker.simulator.changes import Change, Revision
from pipeline_worker.simulator.conversation import Comment, Position, Thread, Topic
from pipeline_worker.simulator.gitlab import quick_actions, shapes
from pipeline_worker.simulator.gitlab.access import PROJECT, GitLabCall, flag, required
from pipeline_worker.simulator.gitlab.issues import find_issue
from pipeline_worker.simulator.gitlab.merge_requests import find_change
from pipeline_worker.simulator.markup import split_quick_actions
from pipeline_worker.simulator.routing import Answer, Json, Refusal, Routes, only

routes = Routes(PROJECT + "/(?P<kind>merge_requests|issues)/{#iid}")
LONGEST_NOTE = 1_000_000


def _invalid(field: str, *reasons: str) -> Refusal:
    listing = ", ".join(f'"{reason}"' for reason in reasons)
    return Refusal(400, f"400 Bad request - Note {{:{field}=>[{listing}]}}")


def checked_text(text: Any) -> str:
    if not isinstance(text, str) or not text.strip():
        raise _invalid("note", "can't be blank")
    if len(text) > LONGEST_NOTE:
        raise _invalid("note", f"is too long (maximum is {LONGEST_NOTE} characters)")
    return text


async def _is_a_line(change: Change, at: Revision, position: Position) -> bool:
    paths = (position.old_path, position.path)
    if not (file := next((file for file in at.files if (file.old_path, file.path) == paths), None)):
        return False
    old, new = position.old_line, position.line
    if any((line.old, line.new) == (old, new) for line in file.lines):
        return True
    # An unchanged line outside the hunks will do, given both of its numbers.
    if not file.patch or old is None or new is None or file.follow(old) != new:
        return False
    return 0 < new <= len((await change.repo.git.read(at.head, file.path) or b"").splitlines())


async def line_thread(change: Change, given: Json) -> Thread:
    for name in ("base_sha", "start_sha", "head_sha", "position_type"):
        if not given.get(name):
            raise Refusal(400, error=f"position[{name}] is missing")
    if not given.get("old_path") or not given.get("new_path"):
        raise _invalid("position", "is incomplete")
    refs = given["head_sha"], given["base_sha"], given["start_sha"]
    new, old = (int(given[name]) if given.get(name) else None for name in ("new_line", "old_line"))
    position = Position(*refs, given["new_path"], given["old_path"], new, old)
    version = next((at for at in change.versions if (at.head, at.base, at.start) == refs), None)
    if not version or not await _is_a_line(change, version, position):
        raise _invalid("line_code", "can't be blank", "must be a valid line code")
    thread = change.new_thread(position)
    await change.move_threads([thread], version.head, change.head)
    return thread


async def write(thread: Thread, user: Account, text: str, *, internal: bool = False) -> Comment | None:
    """None when the text held only commands."""
    stored, commands = split_quick_actions(checked_text(text))
    comment = None
    if stored:
        comment = (
            await thread.reply(user, stored)
            if thread.comments
            else thread.add(user, stored, internal=internal)
        )
    await quick_actions.run(thread.topic, user, commands)
    return comment


def _created(comment: Comment | None) -> Answer:
    return (
        Answer(shapes.note(comment), 201) if comment else Answer({"commands_changes": {}, "summary": []}, 202)
    )


def _topic(call: GitLabCall) -> Topic:
    return find_issue(call) if call.path["kind"] == "issues" else find_change(call)


def _threads(call: GitLabCall) -> list[Thread]:
    insider = at_least(call.repo.role(call.user), "triage")
    return [thread for thread in _topic(call).discussions if insider or not thread.comments[0].internal]


def _thread(call: GitLabCall) -> Thread:
    return only((t for t in _threads(call) if t.id == call.path["thread"]), "404 Discussion Not Found")


def _note(call: GitLabCall) -> Comment:
    notes = (comment for thread in _threads(call) for comment in thread.comments)
    return only((comment for comment in notes if comment.id == call.number("id")), "404 Not found")


def _own_note(call: GitLabCall) -> Comment:
    comment = _note(call)
    if comment.system or not (comment.author == call.user or at_least(call.repo.role(call.user), "maintain")):
        raise Refusal(403)
    return comment


@routes.on("GET /notes", action="comments")
async def list_notes(call: GitLabCall) -> list[Json]:
    notes = [comment for thread in _threads(call) for comment in thread.comments]
    if (wanted := call.query.get("activity_filter", "all_notes")) != "all_notes":
        notes = [comment for comment in notes if comment.system == (wanted == "only_activity")]
    by_update = call.query.get("order_by") == "updated_at"
    notes.sort(key=lambda c: (c.updated_at if by_update else c.created_at, c.id))
    return list(map(shapes.note, call.page(notes if call.query.get("sort") == "asc" else notes[::-1])))


@routes.on("GET /resource_label_events")
async def list_label_events(call: GitLabCall) -> list[Json]:
    topic, actions = _topic(call), {"labeled": "add", "unlabeled": "remove"}
    return [
        {
            "id": deed.id,
            "user": shapes.user(call.forge, deed.user),
            "created_at": shapes.stamp(deed.time),
            "resource_type": shapes.noteable_type(topic),
            "resource_id": topic.id,
            "label": {"id": crc32(deed.subject.encode()), "name": deed.subject, "color": "#6699cc"},
            "action": actions[deed.action],
        }
        for deed in call.page([deed for deed in topic.timeline if deed.action in actions])
    ]


@routes.on("POST /notes", action="comment")
async def create_note(call: GitLabCall) -> Answer:
    thread = _topic(call).new_thread()
    return _created(await write(thread, call.user, required(call, "body"), internal=flag(call, "internal")))


@routes.on("GET (?:/discussions/{thread})?/notes/{#id}")
async def get_note(call: GitLabCall) -> Json:
    return shapes.note(_note(call))


@routes.on("PUT (?:/discussions/{thread})?/notes/{#id}", action="edit")
async def edit_note(call: GitLabCall) -> Json:
    if "body" in call.body and "resolved" in call.body:
        raise Refusal(400, error="body, resolved are mutually exclusive")
    comment = _own_note(call)
    stored, commands = split_quick_actions(checked_text(required(call, "body")))
    await (comment.edit(stored) if stored else comment.delete())
    await quick_actions.run(comment.topic, call.user, commands)
    return shapes.note(comment)


@routes.on("DELETE (?:/discussions/{thread})?/notes/{#id}", action="delete")
async def delete_note(call: GitLabCall) -> Answer:
    await _own_note(call).delete()
    return Answer(status=204)


@routes.on("POST /notes/{#id}/award_emoji", action="react")
async def react(call: GitLabCall) -> Answer:
    comment, name = _note(call), required(call, "name")
    if (call.user, name) in comment.reactions:
        raise Refusal(404, "404 Award Emoji Name has already been taken Not Found")
    comment.reactions.append((call.user, name))
    comment.updated_at = call.forge.now()
    award = {"id": call.forge.next_id(), "name": name, "awardable_id": comment.id, "awardable_type": "Note"}
    return Answer(award | {"user": shapes.user(call.forge, call.user)}, 201)


@routes.on("GET /discussions", action="comments")
async def list_discussions(call: GitLabCall) -> list[Json]:
    return [shapes.discussion(thread) for thread in call.page(_threads(call))]


@routes.on("POST /discussions", action="review")
async def create_discussion(call: GitLabCall) -> Answer:
    topic, position = _topic(call), call.body.get("position")
    if isinstance(topic, Change) and position:
        thread = await line_thread(topic, position)
    else:
        thread = topic.new_thread(resolvable=isinstance(topic, Change))
    comment = await write(thread, call.user, required(call, "body"))
    return Answer(shapes.discussion(thread), 201) if comment else _created(None)


@routes.on("GET /discussions/{thread}")
async def get_discussion(call: GitLabCall) -> Json:
    return shapes.discussion(_thread(call))


@routes.on("PUT /discussions/{thread}", "write", "resolve")
async def resolve(call: GitLabCall) -> Json:
    thread = _thread(call)
    required(call, "resolved")
    if not thread.resolvable:
        raise Refusal(403)
    await thread.resolve(call.user, flag(call, "resolved"))
    return shapes.discussion(thread)


@routes.on("POST /discussions/{thread}/notes", action="reply")
async def reply(call: GitLabCall) -> Answer:
    thread = _thread(call)
    if thread.comments[0].system:
        raise Refusal(400, "400 Bad request - Replies to system notes are not allowed.")
    return _created(await write(thread, call.user, required(call, "body")))
