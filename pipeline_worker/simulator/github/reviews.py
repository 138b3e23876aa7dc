"""Routes about reviews and line comments."""

from pipeline_worker.simulator.changes import Change
from pipeline_worker.simulator.conversation import Comment, Position, Review, Thread, Verdict
from pipeline_worker.simulator.github import talk_shapes
from pipeline_worker.simulator.github.access import REPO, GitHubCall
from pipeline_worker.simulator.github.issues import LONGEST_BODY, checked_text, find_comment, invalid
from pipeline_worker.simulator.github.pulls import READ, WRITE, find_pull
from pipeline_worker.simulator.happenings import Commented, Reviewed
from pipeline_worker.simulator.routing import Answer, Json, Refusal, Routes, only

routes = Routes(REPO + "/pulls/{#number}")
VERDICTS: dict[str | None, Verdict] = {
    None: "pending",
    "COMMENT": "commented",
    "APPROVE": "approved",
    "REQUEST_CHANGES": "changes_requested",
}


def _unprocessable(message: str) -> Refusal:
    return Refusal(422, "Unprocessable Entity", errors=[message])


def is_visible(call: GitHubCall, review: Review | None) -> bool:
    return not review or review.state != "pending" or review.user == call.user


def _commit_of(change: Change, sha: str | None) -> str:
    known = {commit.sha for version in change.versions for commit in version.commits}
    if sha and sha not in known:
        raise _unprocessable("The commitOID is not part of the pull request")
    return sha or change.head


async def _position(change: Change, sha: str, comment: Json) -> Position:
    at = change.revision
    base = at.base if sha == at.head else await change.repo.git.merge_base(at.start, sha)
    file = next((f for f in await change.repo.git.diff(base, sha) if f.path == comment.get("path")), None)
    if not file:
        raise _unprocessable("Path could not be resolved")
    side, start = comment.get("side", "RIGHT"), comment.get("start_line")
    if not (line := file.find(comment.get("line", 0), old_side=side == "LEFT")):
        raise _unprocessable("Line could not be resolved")
    if start is not None:
        first = file.find(start, old_side=comment.get("start_side", side) == "LEFT")
        if not first or first.hunk != line.hunk:
            raise _unprocessable("Start line must be part of the same hunk as the line.")
        if file.lines.index(first) >= file.lines.index(line):
            raise _unprocessable("Start line must precede the end line.")
    new = None if side == "LEFT" else line.new
    return Position(sha, base, at.start, file.path, file.old_path, new, line.old, start)


async def _thread(change: Change, sha: str, comment: Json) -> Thread:
    thread = change.new_thread(await _position(change, sha, comment))
    await change.move_threads([thread], sha, change.head)
    return thread


def _verdict(call: GitHubCall, change: Change, *, has_text: bool) -> Verdict:
    event = call.body.get("event")
    if event not in VERDICTS:
        raise _unprocessable(f"{event} is not a review event")
    if event in ("APPROVE", "REQUEST_CHANGES") and call.user == change.author:
        deed = "approve" if event == "APPROVE" else "request changes on"
        raise _unprocessable(f"Review Can not {deed} your own pull request")
    if event in ("COMMENT", "REQUEST_CHANGES") and not has_text:
        raise _unprocessable("Review body is required")
    return VERDICTS[event]


def _review(call: GitHubCall) -> Review:
    return only(r for r in find_pull(call).reviews if r.id == call.number("id") and is_visible(call, r))


def _line_comments(change: Change) -> list[Comment]:
    return [comment for comment in change.notes if comment.thread.path]


@routes.on("GET /reviews", READ)
async def list_reviews(call: GitHubCall) -> list[Json]:
    visible = [review for review in find_pull(call).reviews if is_visible(call, review)]
    return [talk_shapes.review(review) for review in call.page(visible)]


@routes.on("POST /reviews", WRITE, "review")
async def create_review(call: GitHubCall) -> Json:
    change, comments, body = find_pull(call), call.body.get("comments", []), call.body.get("body") or ""
    if any(len(text) > LONGEST_BODY for text in [body, *(comment.get("body", "") for comment in comments)]):
        raise _unprocessable(f"Body is too long (maximum is {LONGEST_BODY} characters)")
    if not all(comment.get("body", "").strip() for comment in comments):
        raise _unprocessable("Body can't be blank")
    verdict = _verdict(call, change, has_text=bool(body.strip() or comments))
    if any(review.user == call.user and review.state == "pending" for review in change.reviews):
        raise _unprocessable("User can only have one pending review per pull request")
    sha = _commit_of(change, call.body.get("commit_id"))
    threads = [await _thread(change, sha, comment) for comment in comments]
    review = await change.review(call.user, body, verdict, sha=sha)
    for thread, comment in zip(threads, comments, strict=True):
        thread.add(call.user, comment["body"], review=review)
    return talk_shapes.review(review)


@routes.on("GET /reviews/{#id}", READ)
async def get_review(call: GitHubCall) -> Json:
    return talk_shapes.review(_review(call))


@routes.on("GET /reviews/{#id}/comments", READ)
async def list_review_comments(call: GitHubCall) -> list[Json]:
    review = _review(call)
    comments = [comment for comment in _line_comments(review.change) if comment.review is review]
    positions = {"position": None, "original_position": 1}  # retired, but this list still has them
    return [talk_shapes.line_comment(comment) | positions for comment in call.page(comments)]


async def _set_body(review: Review, body: str) -> None:
    if review.summary:
        await review.summary.edit(body)
    else:
        review.add_summary(body)


@routes.on("PUT /reviews/{#id}", WRITE, "edit")
async def edit_review(call: GitHubCall) -> Json:
    review = _review(call)
    await _set_body(review, checked_text(call.body.get("body"), "PullRequestReview"))
    return talk_shapes.review(review)


def _pending(call: GitHubCall) -> tuple[Review, list[Comment]]:
    review = _review(call)
    if review.state != "pending":
        raise _unprocessable("The review is not pending")
    return review, [comment for comment in review.change.notes if comment.review is review]


@routes.on("DELETE /reviews/{#id}", WRITE, "delete")
async def delete_review(call: GitHubCall) -> Json:
    review, comments = _pending(call)
    for comment in comments:
        await comment.delete()
    review.change.reviews.remove(review)
    return talk_shapes.review(review)


@routes.on("POST /reviews/{#id}/events", WRITE, "review")
async def submit_review(call: GitHubCall) -> Json:
    review, comments = _pending(call)
    body = checked_text(call.body.get("body"), "PullRequestReview", required=False)
    verdict = _verdict(call, review.change, has_text=bool(body or comments))
    if body:
        await _set_body(review, body)
    review.state = verdict
    review.submitted_at = review.change.updated_at = call.forge.now()
    call.forge.announce(Reviewed(review, call.user))
    for comment in comments:
        call.forge.announce(Commented(comment, "created"))
    return talk_shapes.review(review)


@routes.on("PUT /reviews/{#id}/dismissals", WRITE, "unapprove")
async def dismiss_review(call: GitHubCall) -> Json:
    review = _review(call)
    if not call.body.get("message"):
        raise Refusal(422, 'Invalid request.\n\n"message" wasn\'t supplied.')
    if review.state not in ("approved", "changes_requested"):
        raise _unprocessable(f"Can not dismiss a {review.state} pull request review")
    await review.change.dismiss(call.user, review)
    return talk_shapes.review(review)


@routes.on("GET /comments", READ)
async def list_comments(call: GitHubCall) -> list[Json]:
    visible = [comment for comment in _line_comments(find_pull(call)) if is_visible(call, comment.review)]
    return [talk_shapes.line_comment(comment) for comment in call.page(visible)]


async def _answer(call: GitHubCall, thread: Thread) -> Answer:
    comment = await thread.reply(call.user, checked_text(call.body.get("body"), "PullRequestReviewComment"))
    return Answer(talk_shapes.line_comment(comment), 201)


@routes.on("POST /comments", WRITE, "review")
async def create_comment(call: GitHubCall) -> Answer:
    change = find_pull(call)
    if parent := call.body.get("in_reply_to"):
        return await _answer(call, only(c for c in _line_comments(change) if c.id == parent).thread)
    if not call.body.get("commit_id"):
        raise invalid("PullRequestReviewComment", "commit_id", code="missing_field")
    return await _answer(call, await _thread(change, _commit_of(change, call.body["commit_id"]), call.body))


@routes.on("POST /comments/{#id}/replies", WRITE, "reply")
async def reply(call: GitHubCall) -> Answer:
    parent = find_comment(call)
    if parent.topic is not find_pull(call):
        raise Refusal(404)
    if parent is not parent.thread.comments[0]:
        raise Refusal(404, "Parent comment not found")
    return await _answer(call, parent.thread)
