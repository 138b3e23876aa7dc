"""GitHub's webhooks."""

import hmac
import re
from collections.abc import Callable
from functools import cache
from typing import Any, Literal
from urllib.parse import unquote_to_bytes

from pipeline_worker.events import Event, EventKind
from pipeline_worker.forge.markers import key_in
from pipeline_worker.forge.webhooks.payload import (
    CANCELLED,
    HELD,
    Fields,
    Headers,
    Ignored,
    Part,
    about_issue,
    decode,
    delivery_id,
    moved_branch,
    said,
    same_secret,
)
from pipeline_worker.model import CommentRef, Repo, User

FAILURES = frozenset({"failure", "timed_out", "startup_failure", "error"})
UNFINISHED: dict[str | None, str] = {"cancelled": CANCELLED, "action_required": HELD}
QUEUE_BRANCH = re.compile(r"gh-readonly-queue/.+/pr-(\d{1,18})-[0-9a-f]+")
ISSUE_ACTIONS = frozenset({"opened", "edited", "labeled", "unlabeled", "closed", "reopened"})
CHANGE_KINDS: dict[str, EventKind] = {
    "opened": "opened",
    "reopened": "opened",
    "ready_for_review": "opened",
    "synchronize": "pushed",
    "closed": "closed",
    "converted_to_draft": "updated",
    "labeled": "updated",
    "unlabeled": "updated",
    "review_requested": "updated",
    "dequeued": "updated",
}


class Id(Part):
    id: int


class Account(Part):
    id: int = 0
    login: str = ""
    type: str = ""


class Named(Part):
    name: str = ""
    slug: str = ""


class Source(Id):
    owner: Account | None = None


class Repository(Id):
    full_name: str
    default_branch: str = ""


class Edits(Part):
    base: Part | None = None
    body: Part | None = None


class Payload(Part, kw_only=True):
    repository: Repository
    action: str = ""
    installation: Id | None = None
    sender: Account | None = None
    changes: Edits | None = None


class Tip(Part):
    ref: str = ""
    sha: str = ""
    repo: Source | None = None


class Pull(Part):
    number: int
    head: Tip
    base: Tip


class PullPayload(Payload):
    pull_request: Pull
    label: Named | None = None
    requested_reviewer: Account | None = None
    requested_team: Named | None = None


class Text(Id):
    body: str | None = None
    state: str = ""


class Subject(Part):
    number: int
    title: str | None = None
    body: str | None = None
    pull_request: Part | None = None


class IssuePayload(Payload):
    issue: Subject
    label: Named | None = None


class IssueCommentPayload(Payload):
    issue: Subject
    comment: Text


class LineCommentPayload(Payload):
    pull_request: Pull
    comment: Text


class ReviewPayload(Payload):
    pull_request: Pull
    review: Text


class Suite(Part):
    head_branch: str | None = None


class Run(Part):
    """A workflow run or job, or a check suite or run: they share these names."""

    head_sha: str
    head_branch: str | None = None
    head_repository: Source | None = None
    conclusion: str | None = None
    pull_requests: list[Pull | None] | None = None
    check_suite: Suite | None = None
    app: Named | None = None


class WorkflowRunPayload(Payload):
    workflow_run: Run


class WorkflowJobPayload(Payload):
    workflow_job: Run


class CheckSuitePayload(Payload):
    check_suite: Run


class CheckRunPayload(Payload):
    check_run: Run


class Commit(Part):
    sha: str | None = None


class StatusBranch(Part):
    name: str
    commit: Commit


class StatusPayload(Payload):
    sha: str
    state: str
    branches: tuple[StatusBranch, ...] = ()


class PushPayload(Payload):
    ref: str
    after: str


def verify(headers: Headers, body: bytes, secret: str) -> bool:
    """The legacy SHA-1 signature is never enough, and an empty secret accepts nothing."""
    mac = _keyed(secret).copy()
    mac.update(body)
    expected = f"sha256={mac.hexdigest()}"
    return bool(secret) and same_secret(headers.get("X-Hub-Signature-256", ""), expected)


@cache
def _keyed(secret: str) -> hmac.HMAC:
    """Copying this is cheaper than setting up the key for each delivery."""
    return hmac.new(secret.encode(), digestmod="sha256")


def reduce(headers: Headers, body: bytes, received_at: float) -> Event:
    """Raises `Ignored` for what can never matter, and `BadInput` for what is not JSON."""
    if body.startswith(b"payload="):  # a repository's webhook sends a form unless told otherwise
        body = unquote_to_bytes(body.removeprefix(b"payload=").replace(b"+", b" "))
    reducer = REDUCERS.get(headers.get("X-GitHub-Event", ""))
    if reducer is None:
        decode(body, Part)
        raise Ignored("this kind of event is not used")
    shape, read = reducer
    payload = decode(body, shape)
    repository, sender, installation = payload.repository, payload.sender, payload.installation
    return Event(
        repo=Repo("github", repository.id, repository.full_name, installation.id if installation else None),
        delivery=delivery_id(headers.get("X-GitHub-Delivery"), body),
        received_at=received_at,
        actor=User(sender.id, sender.login, sender.type == "Bot") if sender else None,
        **read(payload),
    )


def _source(repository: Source | None) -> Fields:
    if repository is None:
        return {}
    return {"source": repository.id, "source_owner": repository.owner.login if repository.owner else ""}


def _place(pull: Pull) -> Fields:
    return {"number": pull.number, "branch": pull.head.ref, "sha": pull.head.sha, **_source(pull.head.repo)}


def _change(payload: PullPayload) -> Fields:
    retargeted = payload.action == "edited" and payload.changes and payload.changes.base
    kind = "updated" if retargeted else CHANGE_KINDS.get(payload.action)
    if kind is None:
        raise Ignored("nothing that we act on changed in the pull request")
    fields = {"kind": kind, **_place(payload.pull_request)}
    # Labels and reviewers given at opening each come as an event of their own.
    if payload.action == "labeled" and payload.label:
        fields["labels"] = (payload.label.name,)
    elif payload.action == "review_requested" and payload.requested_reviewer:
        fields["reviewers"] = (payload.requested_reviewer.login,)
    elif payload.action == "review_requested" and payload.requested_team:
        organization = payload.repository.full_name.partition("/")[0]
        fields["reviewers"] = (f"{organization}/{payload.requested_team.slug}",)
    return fields


def _comment(
    payload: Payload, text: Text, number: int, place: Literal["change", "line", "review", "issue"]
) -> Fields:
    edited = payload.action == "edited" and payload.changes and payload.changes.body
    if not edited and payload.action not in ("created", "submitted"):
        raise Ignored("only a new comment can be a command")
    by_bot = payload.sender is not None and payload.sender.type == "Bot"
    return said(text.body, edited=bool(edited), by_bot=by_bot) | {
        "comment": CommentRef(number, text.id, place)
    }


def _issue(payload: IssuePayload) -> Fields:
    if payload.action not in ISSUE_ACTIONS:
        raise Ignored("nothing that we act on changed in the issue")
    issue, label = payload.issue, payload.label
    # Labels given at opening each come as an event of their own.
    return about_issue(issue.number, issue.title, issue.body) | {
        "kind": "issue-opened" if payload.action == "opened" else "issue",
        "labels": (label.name,) if label and payload.action == "labeled" else (),
        "ours": bool(key_in(issue.body or "")),
    }


def _issue_comment(payload: IssueCommentPayload) -> Fields:
    issue, number = payload.issue, payload.issue.number
    if issue.pull_request is None:
        return _comment(payload, payload.comment, number, "issue") | about_issue(
            number, issue.title, issue.body
        )
    return _comment(payload, payload.comment, number, "change") | {"number": number}


def _line_comment(payload: LineCommentPayload) -> Fields:
    pull = payload.pull_request
    return _comment(payload, payload.comment, pull.number, "line") | _place(pull)


def _review(payload: ReviewPayload) -> Fields:
    pull = payload.pull_request
    if payload.review.state == "commented" and not payload.review.body:
        raise Ignored("the review only wraps line comments, which come as events of their own")
    return _comment(payload, payload.review, pull.number, "review") | _place(pull)


def ci_fields(sha: str, branch: str, outcome: str | None) -> Fields:
    fields = {"kind": "ci", "sha": sha, "branch": branch, "failed": outcome in FAILURES}
    if queued := QUEUE_BRANCH.fullmatch(branch):
        fields |= {"number": int(queued[1]), "queue": sha}
    return fields


def _run(payload: Payload, run: Run, *, actions_job: bool = False) -> Fields:
    if payload.action != "completed":
        raise Ignored("CI has not ended")
    if actions_job and run.conclusion not in FAILURES:
        raise Ignored("the job did not fail, and its run will report the end")
    branch = (run.check_suite or run).head_branch or ""
    # The list also holds pull requests from this branch into other repositories, under their numbers.
    ours = [
        pull
        for pull in run.pull_requests or ()
        if pull and pull.base.repo and pull.base.repo.id == payload.repository.id
    ]
    hint = {"number": ours[0].number, **_source(ours[0].head.repo)} if ours else {}
    return hint | _source(run.head_repository) | ci_fields(run.head_sha, branch, run.conclusion)


def _workflow_run(payload: WorkflowRunPayload) -> Fields:
    run = payload.workflow_run
    return _run(payload, run) | {"reason": UNFINISHED.get(run.conclusion, "")}


def _check_run(payload: CheckRunPayload) -> Fields:
    app = payload.check_run.app
    return _run(payload, payload.check_run, actions_job=app is not None and app.slug == "github-actions")


def _status(payload: StatusPayload) -> Fields:
    if payload.state == "pending":
        raise Ignored("CI has not ended")
    # The list holds every branch that contains the commit, not only those that end at it.
    tips = [branch.name for branch in payload.branches if branch.commit.sha == payload.sha]
    if not tips:
        return ci_fields(payload.sha, "", payload.state)
    default = payload.repository.default_branch
    branch = default if default in tips else tips[0]
    return ci_fields(payload.sha, branch, payload.state) | {"source": payload.repository.id}


def _push(payload: PushPayload) -> Fields:
    branch = moved_branch(payload.ref, payload.after)
    return {"kind": "branch", "branch": branch, "sha": payload.after, "source": payload.repository.id}


REDUCERS: dict[str, tuple[type[Payload], Callable[[Any], Fields]]] = {
    "pull_request": (PullPayload, _change),
    "issues": (IssuePayload, _issue),
    "issue_comment": (IssueCommentPayload, _issue_comment),
    "pull_request_review_comment": (LineCommentPayload, _line_comment),
    "pull_request_review": (ReviewPayload, _review),
    "workflow_run": (WorkflowRunPayload, _workflow_run),
    "workflow_job": (
        WorkflowJobPayload,
        lambda payload: _run(payload, payload.workflow_job, actions_job=True),
    ),
    "check_suite": (CheckSuitePayload, lambda payload: _run(payload, payload.check_suite)),
    "check_run": (CheckRunPayload, _check_run),
    "status": (StatusPayload, _status),
    "push": (PushPayload, _push),
}
