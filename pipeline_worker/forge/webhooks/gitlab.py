"""GitLab's webhooks. Pipeline payloads hold the values of CI variables, so no body is ever kept or logged."""

import base64
import re
from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar

from standardwebhooks import Webhook, WebhookVerificationError

from pipeline_worker.errors import BadInput
from pipeline_worker.events import Event, EventKind
from pipeline_worker.forge.markers import key_in
from pipeline_worker.forge.webhooks.payload import (
    CANCELLED,
    HELD,
    Fields,
    Headers,
    Ignored,
    Part,
    Unreadable,
    about_issue,
    decode,
    delivery_id,
    moved_branch,
    said,
    same_secret,
)
from pipeline_worker.model import CommentRef, Repo, User

T = TypeVar("T")

SIGNATURE_HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")
PIPELINE_ENDS = frozenset({"success", "failed", "canceled", "skipped", "manual"})
UNFINISHED = {"canceled": CANCELLED, "manual": HELD}
CHANGE_REF = re.compile(r"refs/merge-requests/(\d{1,18})/(head|merge|train)")
DRAFT_TITLE = re.compile(r"\s*(\[(draft|wip)\]|\(draft\)|(draft|wip):)", re.I)
# Payloads do not say who is a bot, but GitLab names the accounts of access tokens and services itself.
BOT_LOGIN = re.compile(r"(project|group)_\d+_bot|service_account_")
CHANGE_KINDS: dict[str | None, EventKind] = {
    "open": "opened",
    "reopen": "opened",
    "close": "closed",
    "merge": "closed",
    "update": "updated",
    None: "updated",
}


class Kind(Part):
    object_kind: str = ""


class Account(Part):
    id: int | None = None
    username: str = ""
    re_requested: bool | None = None


class Project(Part):
    id: int | None = None
    path_with_namespace: str = ""


class Payload(Part, kw_only=True):
    project: Project | None = None
    project_id: int | None = None
    user: Account | None = None


class Commit(Part):
    id: str = ""


class MergeRequest(Part):
    iid: int
    source_branch: str = ""
    source_project_id: int | None = None
    target_project_id: int | None = None
    last_commit: Commit | None = None
    action: str | None = None
    oldrev: str | None = None


class Label(Part):
    title: str


class Edit(Part, Generic[T]):
    previous: T | None = None
    current: T | None = None


class Edits(Part):
    title: Edit[str] | None = None
    draft: Edit[bool] | None = None
    labels: Edit[list[Label]] | None = None
    # GitLab's documentation shows a pair where its code sends an object.
    reviewers: Edit[list[Account]] | tuple[list[Account], list[Account]] | None = None


class MergeRequestPayload(Payload):
    object_attributes: MergeRequest
    changes: Edits | None = None
    labels: list[Label] | None = None
    reviewers: list[Account] | None = None


class Note(Part):
    id: int
    note: str | None = None
    action: str | None = None
    type: str | None = None
    system: bool | None = None
    author_id: int | None = None
    discussion_id: str | None = None


class Issue(Part):
    iid: int
    title: str | None = None
    description: str | None = None
    action: str | None = None
    confidential: bool | None = None


class IssuePayload(Payload):
    object_attributes: Issue
    changes: Edits | None = None
    labels: list[Label] | None = None


class NotePayload(Payload):
    object_attributes: Note
    merge_request: MergeRequest | None = None
    issue: Issue | None = None


class Pipeline(Part):
    id: int
    status: str
    ref: str
    sha: str
    tag: bool | None = None
    finished_at: str | None = None


class Build(Part):
    id: int


class PipelinePayload(Payload):
    object_attributes: Pipeline
    merge_request: MergeRequest | None = None
    builds: list[Build] | None = None


class JobPayload(Payload):
    build_id: int
    build_status: str
    ref: str
    sha: str
    tag: bool | None = None
    build_allow_failure: bool | None = None


class PushPayload(Payload):
    ref: str
    after: str
    user_id: int | None = None
    user_username: str | None = None


def signing_key(signing_token: str) -> bytes:
    encoded = signing_token.removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise BadInput(
            "PIPELINE_WORKER_GITLAB__SIGNING_TOKEN must be whsec_ followed by base64. Copy it from the "
            "webhook's settings; a plain secret token goes in PIPELINE_WORKER_GITLAB__WEBHOOK_SECRET."
        )
    return key


def verify(headers: Headers, body: bytes, secret: str, key: bytes) -> bool:
    """Every proof that is configured is required, and with none configured nothing passes."""
    if secret and not same_secret(headers.get("X-Gitlab-Token", ""), secret):
        return False
    if not key:
        return bool(secret)
    signed = {name: headers.get(name, "") for name in SIGNATURE_HEADERS}
    try:
        Webhook(key).verify(body, signed, json_parse=False)
    except (WebhookVerificationError, ValueError):
        return False
    return True


def reduce(headers: Headers, body: bytes, received_at: float) -> Event:
    """Raises `Ignored` for what can never matter, and `BadInput` for what is not JSON."""
    reducer = REDUCERS.get(decode(body, Kind).object_kind)
    if reducer is None:
        raise Ignored("this kind of event is not used")
    shape, read = reducer
    payload = decode(body, shape)
    project = payload.project or Project()
    project_id = project.id or payload.project_id or 0
    fields = read(payload, project_id)
    if not (project_id and project.path_with_namespace):
        raise Unreadable("unexpected payload: it names no project")
    # A project's hook and its group's send one event under two ids, so a reducer may give a better one.
    if "delivery" not in fields:
        fields["delivery"] = delivery_id(headers.get("webhook-id") or headers.get("Idempotency-Key"), body)
    if "actor" not in fields and payload.user:
        fields["actor"] = _user(payload.user.id, payload.user.username)
    return Event(
        repo=Repo("gitlab", project_id, project.path_with_namespace), received_at=received_at, **fields
    )


def _user(user_id: int | None, login: str) -> User | None:
    return User(user_id, login, BOT_LOGIN.match(login) is not None) if user_id else None


def _place(change: MergeRequest) -> Fields:
    head = change.last_commit.id if change.last_commit else ""
    return {
        "number": change.iid,
        "branch": change.source_branch,
        "source": change.source_project_id,
        "sha": head,
    }


def _change(payload: MergeRequestPayload, _project: int) -> Fields:
    change, edits = payload.object_attributes, payload.changes or Edits()
    # Any update may matter: older servers leave even a new target branch out of `changes`.
    kind = CHANGE_KINDS.get(change.action)
    if kind is None:
        raise Ignored("nothing that we act on changed in the merge request")
    if kind == "updated" and change.oldrev:
        kind = "pushed"
    elif kind == "updated" and _left_draft(edits):
        kind = "opened"
    labels, reviewers = edits.labels or Edit(), edits.reviewers or Edit()
    if change.action == "open":
        labels, reviewers = Edit([], payload.labels), Edit([], payload.reviewers)
    elif isinstance(reviewers, tuple):
        reviewers = Edit(*reviewers)
    return {"kind": kind, "labels": _added(labels), "reviewers": _asked(reviewers), **_place(change)}


def _added(labels: Edit[list[Label]]) -> tuple[str, ...]:
    had = {label.title for label in labels.previous or ()}
    return tuple(label.title for label in labels.current or () if label.title not in had)


def _issue(payload: IssuePayload, _project: int) -> Fields:
    issue, edits = payload.object_attributes, payload.changes or Edits()
    if issue.confidential:
        raise Ignored("the issue is confidential")
    opened = issue.action == "open"
    return about_issue(issue.iid, issue.title, issue.description) | {
        "kind": "issue-opened" if opened else "issue",
        "labels": _added(Edit([], payload.labels) if opened else edits.labels or Edit()),
        "ours": bool(key_in(issue.description or "")),
    }


def _left_draft(edits: Edits) -> bool:
    if edits.draft:
        return bool(edits.draft.previous) and not edits.draft.current
    title = edits.title or Edit()
    return bool(DRAFT_TITLE.match(title.previous or "")) and not DRAFT_TITLE.match(title.current or "")


def _asked(reviewers: Edit[list[Account]]) -> tuple[str, ...]:
    had = {user.username for user in reviewers.previous or ()}
    return tuple(
        user.username for user in reviewers.current or () if user.re_requested or user.username not in had
    )


def _note(payload: NotePayload, project: int) -> Fields:
    note = payload.object_attributes
    if note.action not in (None, "create", "update") or note.system:
        raise Ignored("only a new comment can be a command")
    place: Literal["change", "line", "issue"]
    if change := payload.merge_request:
        number, place, fields = change.iid, "line" if note.type == "DiffNote" else "change", _place(change)
    elif issue := payload.issue:
        number, place, fields = issue.iid, "issue", about_issue(issue.iid, issue.title, issue.description)
    else:
        raise Ignored("the comment is on neither a merge request nor an issue")
    ref = CommentRef(number, note.id, place, note.discussion_id or "")
    if note.action == "update":
        return fields | said(note.note, edited=True) | {"comment": ref}
    actor = _user(note.author_id or payload.user.id, payload.user.username) if payload.user else None
    fields |= said(note.note, by_bot=actor is not None and actor.bot)
    return fields | {"comment": ref, "delivery": f"note-{project}-{note.id}", "actor": actor}


def _ci(run: Pipeline | JobPayload, project: int) -> Fields:
    if run.tag:
        raise Ignored("the pipeline is for a tag")
    return ci_fields(run.sha, run.ref, project)


def ci_fields(sha: str, ref: str, project: int) -> Fields:
    change = CHANGE_REF.fullmatch(ref)
    if change is None:
        return {"kind": "ci", "sha": sha, "branch": ref, "source": project}
    return {"kind": "ci", "sha": sha, "number": int(change[1]), "queue": sha if change[2] == "train" else ""}


def _pipeline(payload: PipelinePayload, project: int) -> Fields:
    pipeline, change = payload.object_attributes, payload.merge_request
    if pipeline.status not in PIPELINE_ENDS:
        raise Ignored("CI has not ended")
    fields = _ci(pipeline, project)
    fields |= {"failed": pipeline.status == "failed", "reason": UNFINISHED.get(pipeline.status, "")}
    # A pipeline that runs in a fork names a merge request of another project.
    if change and change.target_project_id in (project, None):
        fields |= _place(change) | {"sha": pipeline.sha}
    if pipeline.finished_at:
        # A retry keeps the pipeline's id and can end within the same second, but its job is new.
        newest_job = max((build.id for build in payload.builds or ()), default=0)
        end = f"{pipeline.status}-{newest_job}-{pipeline.finished_at}"
        fields["delivery"] = f"pipeline-{project}-{pipeline.id}-{end}"
    return fields


def _job(job: JobPayload, project: int) -> Fields:
    if job.build_status != "failed":
        raise Ignored("the job did not fail, and its pipeline will report the end")
    fields = _ci(job, project) | {"delivery": f"job-{project}-{job.build_id}"}
    if job.build_allow_failure:
        return fields | {"reason": "the job that failed is allowed to"}
    return fields | {"failed": True}


def _push(push: PushPayload, project: int) -> Fields:
    return {
        "kind": "branch",
        "branch": moved_branch(push.ref, push.after),
        "sha": push.after,
        "source": project,
        "actor": _user(push.user_id, push.user_username or ""),
    }


REDUCERS: dict[str, tuple[type[Payload], Callable[[Any, int], Fields]]] = {
    "merge_request": (MergeRequestPayload, _change),
    "issue": (IssuePayload, _issue),
    "note": (NotePayload, _note),
    "pipeline": (PipelinePayload, _pipeline),
    "build": (JobPayload, _job),
    "push": (PushPayload, _push),
}
