import json
from urllib.parse import urlencode

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline_worker.errors import BadInput
from pipeline_worker.events import Event, wording
from pipeline_worker.forge.webhooks import github, gitlab
from pipeline_worker.forge.webhooks.payload import EDITED, Ignored, Unreadable
from pipeline_worker.model import CommentRef, Repo, User
from tests.web.deliveries import HEAD, MERGE_REQUEST, PULL, comment, github_payload, gitlab_payload


def hub(event, action="", **parts):
    return event, github_payload(action=action, **parts)


def lab(kind, attributes=None, **parts):
    return None, gitlab_payload(kind, object_attributes=attributes, **parts)


def pull(action, **parts):
    return hub("pull_request", action, pull_request=PULL, **parts)


def run(event, conclusion, action="completed", **fields):
    return hub(event, action, **{event: {"head_sha": HEAD, "conclusion": conclusion, **fields}})


def merge_request(action="update", oldrev=None, **parts):
    return lab("merge_request", MERGE_REQUEST | {"action": action, "oldrev": oldrev}, **parts)


def pipeline(status, change=None, builds=(), **fields):
    attributes = {"id": 30, "status": status, "ref": "topic", "sha": HEAD, "finished_at": "noon", **fields}
    return lab("pipeline", attributes, merge_request=change, builds=list(builds))


def job(status, ref="topic", **fields):
    return lab("build", build_id=3, build_status=status, pipeline_id=30, ref=ref, sha=HEAD, **fields)


def edit(name, previous, current):
    return {name: {"previous": previous, "current": current}}


def reduce(delivery, **headers):
    event, payload = delivery
    forge = github if event else gitlab
    return forge.reduce({"X-GitHub-Event": event, **headers}, json.dumps(payload).encode(), 1.0)


CHANGE = {"number": 7, "branch": "topic", "source": 2, "sha": HEAD}
ACTIONS = {"slug": "github-actions"}
ASKS = {"id": 4, "body": "@bot why"}
BOT, PERSON = {"username": "bot"}, {"username": "maintainer"}
OLD, NEW = {"title": "old"}, {"title": "new"}
UPSTREAM_PULL = PULL | {"number": 99, "base": {"repo": {"id": 8}}}
BRANCHES = [{"name": "main", "commit": {"sha": "b"}}, {"name": "topic", "commit": {"sha": HEAD}}]
ISSUE = {"number": 3, "iid": 3, "title": "Slow", "body": "Very.\r\n", "description": "Very."}
SEEN = {"issue": 3, "number": None, "saw": wording("Slow", "Very.")}

KEPT = [
    (hub("issues", "opened", issue=ISSUE), {"kind": "issue-opened", "ours": False, **SEEN}),
    (
        hub("issues", "labeled", issue=ISSUE, label={"name": "new"}),
        {"kind": "issue", "labels": ("new",), **SEEN},
    ),
    (hub("issues", "unlabeled", issue=ISSUE, label={"name": "old"}), {"kind": "issue", "labels": ()}),
    (hub("issue_comment", "created", issue=ISSUE, comment={"id": 4, "body": "Yes"}), {"text": "", **SEEN}),
    (hub("pull_request_review", "submitted", pull_request=PULL, review={"id": 4}), {"text": "", **CHANGE}),
    (lab("issue", ISSUE | {"action": "open"}, labels=[NEW]), {"kind": "issue-opened", "labels": ("new",)}),
    (lab("issue", ISSUE, changes=edit("labels", [OLD], [OLD, NEW])), {"labels": ("new",), **SEEN}),
    (lab("note", {"id": 4, "note": "<!-- pipeline-worker:a -->"}, issue=ISSUE), {"ours": True, **SEEN}),
    (pull("opened"), {"kind": "opened", "source_owner": "author", **CHANGE}),
    (pull("opened"), {"repo": Repo("github", 1, "team/app", 9), "actor": User(5, "maintainer")}),
    (pull("ready_for_review"), {"kind": "opened"}),
    (
        pull("synchronize", sender={"id": 6, "login": "a[bot]", "type": "Bot"}),
        {"actor": User(6, "a[bot]", True)},
    ),
    (pull("synchronize"), {"kind": "pushed"}),
    (pull("closed"), {"kind": "closed"}),
    (pull("edited", changes={"base": {}}), {"kind": "updated"}),
    (pull("labeled", label={"name": "new"}), {"kind": "updated", "labels": ("new",)}),
    (pull("unlabeled", label={"name": "old"}), {"labels": ()}),
    (pull("review_requested", requested_reviewer={"login": "bot"}), {"reviewers": ("bot",)}),
    (pull("review_requested", requested_team={"slug": "bots"}), {"reviewers": ("team/bots",)}),
    (
        hub("issue_comment", "created", issue={"number": 3}, comment=ASKS),
        {"comment": CommentRef(3, 4, "issue")},
    ),
    (
        hub("pull_request_review", "submitted", pull_request=PULL, review=ASKS),
        {"comment": CommentRef(7, 4, "review"), **CHANGE},
    ),
    (
        hub("pull_request_review_comment", "created", pull_request=PULL, comment=ASKS),
        {"comment": CommentRef(7, 4, "line"), "text": "@bot"},
    ),
    (
        run("workflow_run", "failure", head_branch="topic", head_repository=PULL["head"]["repo"]),
        {"kind": "ci", "failed": True, **CHANGE, "number": None, "source_owner": "author"},
    ),
    (run("workflow_run", "timed_out", pull_requests=[UPSTREAM_PULL, PULL]), {"number": 7, "failed": True}),
    (run("workflow_run", "success"), {"kind": "ci", "failed": False}),
    (run("workflow_run", "cancelled"), {"kind": "ci", "failed": False}),
    (run("workflow_run", "action_required"), {"kind": "ci", "failed": False}),
    (
        run("workflow_run", "failure", head_branch="gh-readonly-queue/release/2/pr-12-abc123"),
        {"number": 12, "queue": HEAD},
    ),
    (run("workflow_job", "failure"), {"failed": True}),
    (run("check_run", "failure", app=ACTIONS, check_suite={"head_branch": "topic"}), {"branch": "topic"}),
    (run("check_run", "success", app={"slug": "scanner"}), {"failed": False}),
    (run("check_suite", "failure", head_branch=None), {"branch": "", "sha": HEAD}),
    (hub("status", state="error", sha=HEAD, branches=BRANCHES), {"failed": True, "branch": "topic"}),
    (hub("status", state="success", sha="c", branches=BRANCHES), {"failed": False, "branch": ""}),
    (hub("push", ref="refs/heads/a/b", after=HEAD), {"kind": "branch", "branch": "a/b", "sha": HEAD}),
    (merge_request("open"), {"kind": "opened", "repo": Repo("gitlab", 1, "team/sub/app"), **CHANGE}),
    (merge_request("open", labels=[NEW], reviewers=[BOT]), {"labels": ("new",), "reviewers": ("bot",)}),
    (merge_request("reopen", labels=[OLD], reviewers=[BOT]), {"labels": (), "reviewers": ()}),
    (merge_request("merge"), {"kind": "closed"}),
    (merge_request(None), {"kind": "updated"}),
    (merge_request(oldrev="b", changes=edit("draft", True, False)), {"kind": "pushed"}),
    (merge_request(changes=edit("draft", True, False)), {"kind": "opened"}),
    (merge_request(changes=edit("draft", False, True)), {"kind": "updated"}),
    (merge_request(changes=edit("title", "Draft: Add", "Add")), {"kind": "opened"}),
    (merge_request(changes=edit("labels", [OLD], [OLD, NEW])), {"labels": ("new",)}),
    (merge_request(changes=edit("reviewers", [BOT], [BOT, PERSON])), {"reviewers": ("maintainer",)}),
    (merge_request(changes={"reviewers": [[BOT], [BOT | {"re_requested": True}]]}), {"reviewers": ("bot",)}),
    (
        merge_request(user={"id": 6, "username": "project_1_bot_ab"}),
        {"actor": User(6, "project_1_bot_ab", True)},
    ),
    (
        lab(
            "note",
            {"id": 4, "note": "@a", "type": "DiffNote", "discussion_id": "d"},
            merge_request={"iid": 7},
        ),
        {"comment": CommentRef(7, 4, "line", "d"), "number": 7},
    ),
    (
        lab("note", {"id": 4, "note": "@a", "author_id": 5}, issue={"iid": 3}, user=PERSON),
        {"comment": CommentRef(3, 4, "issue"), "number": None, "actor": User(5, "maintainer")},
    ),
    (pipeline("failed"), {"kind": "ci", "failed": True, "number": None, "branch": "topic", "source": 1}),
    (pipeline("failed", MERGE_REQUEST, sha="merged"), {**CHANGE, "sha": "merged"}),
    (pipeline("failed", MERGE_REQUEST | {"target_project_id": 8}), {"number": None}),
    (job("failed", build_allow_failure=True), {"failed": False}),
    (
        lab("note", {"id": 4, "note": "@bot fix", "action": "update"}, merge_request=MERGE_REQUEST),
        {"reason": EDITED},
    ),
    (
        hub("issue_comment", "edited", issue={"number": 3}, comment=ASKS, changes={"body": {}}),
        {"reason": EDITED},
    ),
    (pipeline("success"), {"kind": "ci", "failed": False}),
    (pipeline("canceled"), {"kind": "ci", "failed": False}),
    (job("failed"), {"kind": "ci", "failed": True, "branch": "topic"}),
    (job("failed", "refs/merge-requests/7/head"), {"number": 7, "queue": "", "branch": ""}),
    (job("failed", "refs/merge-requests/7/train"), {"number": 7, "queue": HEAD}),
    (
        lab("push", ref="refs/heads/main", after=HEAD, user_id=6, user_username="author"),
        {"kind": "branch", "branch": "main", "actor": User(6, "author")},
    ),
]
DROPPED = [
    hub("ping"),
    pull("assigned"),
    pull("edited", changes={"title": {}}),
    hub("issue_comment", "deleted", issue={"number": 3}, comment=ASKS),
    hub("pull_request_review", "edited", pull_request=PULL, review=ASKS, changes={}),
    hub("issue_comment", "created", issue=ISSUE, comment={"id": 4}, sender={"id": 6, "type": "Bot"}),
    hub("issue_comment", "edited", issue=ISSUE, comment={"id": 4}, changes={"body": {}}),
    hub("issues", "assigned", issue=ISSUE),
    lab("issue", {"iid": 3, "action": "open", "confidential": True}),
    run("workflow_run", None, "in_progress"),
    run("workflow_job", "success"),
    run("check_run", "cancelled", app=ACTIONS),
    hub("status", state="pending", sha=HEAD),
    hub("push", ref="refs/tags/v1", after=HEAD),
    hub("push", ref="refs/heads/topic", after="0" * 40),
    lab("work_item"),
    merge_request("approved"),
    lab("note", {"id": 4, "note": "assigned to @bot", "system": True}, merge_request=MERGE_REQUEST),
    lab("note", {"id": 4, "note": "@bot, on a commit"}),
    pipeline("running"),
    pipeline("failed", tag=True),
    job("success"),
]


@pytest.mark.parametrize(("delivery", "expected"), KEPT)
def test_an_event_says_where_to_look(delivery, expected):
    event = reduce(delivery)
    assert {name: getattr(event, name) for name in expected} == expected


@pytest.mark.parametrize("delivery", DROPPED)
def test_what_can_never_matter_is_dropped(delivery):
    with pytest.raises(Ignored) as caught:
        reduce(delivery)
    assert not isinstance(caught.value, Unreadable)


@pytest.mark.parametrize("forge", [github, gitlab])
@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Hi,\r\n\r\n@Pipeline-Worker: fix. cc @a.b. @Pipeline-Worker", "@Pipeline-Worker @a.b"),
        ("**@app[bot]** _@b_ (@project_1_bot_ab)", "@app[bot] @b @project_1_bot_ab"),
        ("/Orchestrator continue", "/orchestrator"),
        ("ask me@example.com or @x", "@x"),
    ],
)
def test_a_comment_keeps_only_its_mentions(forge, text, names):
    body = comment(forge.__name__.rpartition(".")[2], text)
    assert forge.reduce({"X-GitHub-Event": "issue_comment"}, body, 1.0).text == names


def test_a_form_encoded_payload_reads_like_json():
    headers, body = {"X-GitHub-Event": "issue_comment", "X-GitHub-Delivery": "1"}, comment("github", "1+1 @a")
    form = urlencode({"payload": body}).encode()
    assert github.reduce(headers, form, 1.0) == github.reduce(headers, body, 1.0)


def test_gitlab_deliveries_are_told_apart_by_meaning_then_id_then_body():
    def key(delivery, sent_as=None):
        return reduce(delivery, **{"Idempotency-Key": sent_as}).delivery

    failure, retried = pipeline("failed", builds=[{"id": 1}]), pipeline("failed", builds=[{"id": 2}])
    assert key(failure, "project hook") == key(failure, "group hook") != key(retried, "project hook")
    assert key(merge_request(), "first") != key(merge_request(), "second")
    assert key(merge_request()) == key(merge_request()) != key(merge_request("close"))


def test_the_published_github_signature():
    signed = {
        "X-Hub-Signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    }
    assert github.verify(signed, b"Hello, World!", "It's a Secret to Everybody")
    assert not github.verify(signed, b"Hello, World?", "It's a Secret to Everybody")


@given(st.text(st.characters()))
def test_no_header_is_a_proof_by_accident(text):
    names = ["X-Hub-Signature-256", "X-Gitlab-Token", *gitlab.SIGNATURE_HEADERS]
    headers = dict.fromkeys(names, text)
    assert not github.verify(headers, b"{}", "")
    assert not gitlab.verify(headers, b"{}", "", b"")
    assert not gitlab.verify(headers, b"{}", "", b"key")
    assert not gitlab.verify(headers, b"{}", f"{text}!", b"")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


def damage(value, draw):
    """A copy with one part, at any depth, removed or replaced."""
    if not isinstance(value, dict | list) or not value or draw(st.integers(0, 5)) == 5:
        return draw(JSON)
    copy = value.copy()
    place = draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    if draw(st.integers(0, 3)) == 3:
        del copy[place]
    else:
        copy[place] = damage(copy[place], draw)
    return copy


@settings(max_examples=400)
@given(st.sampled_from([delivery for delivery, _ in KEPT]), st.data())
def test_a_damaged_payload_is_refused_or_gives_an_event_that_a_worker_can_read(delivery, choices):
    name, payload = delivery[0], damage(delivery[1], choices.draw)
    try:
        event = reduce((name, payload))
    except (Ignored, BadInput) as refusal:
        refused_as_malformed = isinstance(refusal, BadInput)
    else:
        refused_as_malformed = False
        assert msgspec.json.decode(msgspec.json.encode(event), type=Event) == event
    assert refused_as_malformed == (not isinstance(payload, dict))
