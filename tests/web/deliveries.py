"""Small payloads in each forge's shape, and the headers that prove them."""

import hmac
import json
from uuid import uuid4

SECRET = "webhook secret"
SIGNING_TOKEN = "whsec_" + "a2V5" * 10 + "a2U="
HEAD = "a" * 40

PULL = {
    "number": 7,
    "head": {"ref": "topic", "sha": HEAD, "repo": {"id": 2, "owner": {"login": "author"}}},
    "base": {"repo": {"id": 1}},
}
MERGE_REQUEST = {
    "iid": 7,
    "source_branch": "topic",
    "source_project_id": 2,
    "target_project_id": 1,
    "last_commit": {"id": HEAD},
}


def github_payload(**parts):
    return {
        "repository": {"id": 1, "full_name": "team/app", "default_branch": "main"},
        "installation": {"id": 9},
        "sender": {"id": 5, "login": "maintainer", "type": "User"},
        **parts,
    }


def gitlab_payload(kind, **parts):
    return {
        "object_kind": kind,
        "project": {"id": 1, "path_with_namespace": "team/sub/app"},
        "user": {"id": 5, "username": "maintainer"},
        **parts,
    }


def comment(forge, text="@pipeline-worker fix", comment_id=1):
    if forge == "github":
        issue = {"number": 7, "pull_request": {}}
        payload = github_payload(action="created", issue=issue, comment={"id": comment_id, "body": text})
    else:
        note = {"id": comment_id, "note": text}
        payload = gitlab_payload("note", object_attributes=note, merge_request=MERGE_REQUEST)
    return json.dumps(payload).encode()


def headers_for(forge, body, *, event="issue_comment", secret=SECRET):
    if forge == "gitlab":
        return {"X-Gitlab-Token": secret, "Idempotency-Key": str(uuid4())}
    signature = "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
    return {"X-GitHub-Event": event, "X-GitHub-Delivery": str(uuid4()), "X-Hub-Signature-256": signature}
