"""Routes about a repository: rights, branches, rules, files and commits."""

import base64
import hashlib

from pipeline_worker.simulator.accounts import Role, at_least
from pipeline_worker.simulator.github import apps, ci_shapes, shapes
from pipeline_worker.simulator.github.access import REPO, GitHubCall
from pipeline_worker.simulator.gitstore import NO_COMMIT, Commit
from pipeline_worker.simulator.merging import Protection
from pipeline_worker.simulator.routing import Answer, Json, Refusal, Routes, only

routes = Routes(REPO)
LARGEST_INLINE_FILE = 1024 * 1024
QUEUE_SETTINGS = {
    "check_response_timeout_minutes": 60,
    "grouping_strategy": "ALLGREEN",
    "max_entries_to_build": 1,
    "max_entries_to_merge": 1,
    "merge_method": "MERGE",
    "min_entries_to_merge": 1,
    "min_entries_to_merge_wait_minutes": 0,
}


async def find_commit(call: GitHubCall, name: str, status: int = 422) -> Commit:
    if commit := await call.repo.git.resolve(call.repo.default_branch if name == "HEAD" else name):
        return commit
    raise Refusal(status, f"No commit found for {'the ref' if status == 404 else 'SHA:'} {name}")


@routes.on("GET", "metadata:read")
async def get_repository(call: GitHubCall) -> Json:
    repo = call.repo
    rights: dict[str, Role] = {
        "pull": "read",
        "triage": "triage",
        "push": "write",
        "maintain": "maintain",
        "admin": "admin",
    }
    # An installation token has no role of its own, so GitHub says false to each.
    role = "none" if call.token in call.forge.grants else repo.role(call.user)
    return {
        **shapes.repository(repo),
        "permissions": {name: at_least(role, needed) for name, needed in rights.items()},
        "allow_auto_merge": repo.allow_auto_merge,
        "allow_merge_commit": "merge" in repo.merge_methods,
        "allow_squash_merge": "squash" in repo.merge_methods,
        "allow_rebase_merge": "rebase" in repo.merge_methods,
        "network_count": 0,
        "subscribers_count": 0,
        **({"parent": shapes.repository(repo.parent)} if repo.parent else {}),
    }


@routes.on("GET /installation", "jwt")
async def get_installation(call: GitHubCall) -> Json:
    return apps.installation(call, call.repo)


@routes.on("GET /collaborators/{login}/permission", "metadata:read", "permission")
async def get_permission(call: GitHubCall) -> Json:
    login = call.path["login"]
    account = only((a for a in call.forge.users.values() if a.login == login), f"{login} is not a user")
    role = "none" if account.bot else call.repo.role(account)
    role = "read" if role == "none" and not call.repo.private and not account.bot else role
    user = shapes.user(call.forge, account) | {"role_name": role}
    return {
        "permission": {"triage": "read", "maintain": "write"}.get(role, role),
        "role_name": role,
        "user": user,
    }


@routes.on("GET /branches/{*branch}", "contents:read", "branch")
async def get_branch(call: GitHubCall) -> Json:
    repo, name = call.repo, call.path["branch"]
    if name not in repo.branches:
        raise Refusal(404, "Branch not found")
    rules, url = repo.protection(name), f"{shapes.api_url(repo)}/branches/{name}"
    classic = rules if rules and not rules.ruleset else None
    contexts = list(classic.checks) if classic else []
    checks = {
        "enforcement_level": "everyone" if contexts else "off",
        "contexts": contexts,
        "checks": [{"context": context, "app_id": None} for context in contexts],
    }
    return {
        "name": name,
        "commit": shapes.commit(repo, await find_commit(call, name)),
        "protected": rules is not None,
        "protection": {"enabled": classic is not None, "required_status_checks": checks},
        "protection_url": f"{url}/protection",
        "_links": {"self": url, "html": f"{repo.url}/tree/{name}"},
    }


def _rules(rules: Protection) -> list[Json]:
    reviews = {
        "required_approving_review_count": rules.approvals,
        "dismiss_stale_reviews_on_push": rules.dismiss_stale,
        "required_review_thread_resolution": rules.resolved_threads,
        "require_code_owner_review": False,
        "require_last_push_approval": False,
    }
    checks = {
        "required_status_checks": [{"context": name} for name in rules.checks],
        "strict_required_status_checks_policy": False,
    }
    return [
        {"type": "pull_request", "parameters": reviews},
        *([{"type": "required_status_checks", "parameters": checks}] if rules.checks else []),
        *([{"type": "required_signatures"}] if rules.signed else []),
        *([{"type": "merge_queue", "parameters": QUEUE_SETTINGS}] if rules.queue else []),
    ]


@routes.on("GET /rules/branches/{*branch}", "metadata:read")
async def get_rules(call: GitHubCall) -> list[Json]:
    protection = call.repo.protection(call.path["branch"])
    rules = _rules(protection) if protection and protection.ruleset else []
    rules += [{"type": "required_signatures"}] if call.repo.signed_commits_only else []
    source = {"ruleset_source_type": "Repository", "ruleset_source": call.repo.path, "ruleset_id": 1}
    return [rule | source for rule in call.page(rules)]


def _content(call: GitHubCall, sha: str, path: str, kind: str, oid: str, size: int) -> Json:
    base, page = shapes.api_url(call.repo), f"{call.repo.url}/blob/{sha}/{path}"
    url, blob = f"{base}/contents/{path}?ref={sha}", f"{base}/git/blobs/{oid}"
    return {
        "type": kind,
        "name": path.rpartition("/")[2],
        "path": path,
        "sha": oid,
        "size": size,
        "url": url,
        "git_url": blob,
        "html_url": page,
        "download_url": None,
        "_links": {"self": url, "git": blob, "html": page},
    }


async def _list_folder(call: GitHubCall, sha: str, path: str) -> list[Json]:
    if not await call.repo.git.entry(sha, path):
        raise Refusal(404)
    return [
        _content(call, sha, entry.path, "file", entry.oid, int(entry.size))
        if entry.kind == "blob"
        else _content(call, sha, entry.path, "dir", entry.oid, 0)
        for entry in await call.repo.git.listing(sha, path)
    ]


@routes.on("GET /contents/{*path}", "contents:read", "read_file")
async def get_contents(call: GitHubCall) -> Json | list[Json] | Answer:
    if not call.repo.branches:
        raise Refusal(404, "This repository is empty.")
    path, sha = call.path["path"], (await find_commit(call, call.query.get("ref", "HEAD"), 404)).sha
    content = await call.repo.git.read(sha, path)
    if content is None and (content := ci_shapes.workflow_file(call.repo, path)) is None:
        return await _list_folder(call, sha, path)
    if ".raw" in call.request.headers.get("accept", ""):
        return Answer(content, headers={"Content-Type": "application/vnd.github.raw+json; charset=utf-8"})
    oid = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
    inline = len(content) <= LARGEST_INLINE_FILE
    return {
        **_content(call, sha, path, "file", oid, len(content)),
        "encoding": "base64" if inline else "none",
        "content": base64.encodebytes(content).decode() if inline else "",
    }


@routes.on("GET /commits/{ref}", "contents:read")
async def get_commit(call: GitHubCall) -> Json:
    return shapes.commit(call.repo, await find_commit(call, call.path["ref"]))


@routes.on("GET /activity", "contents:read")
async def list_activity(call: GitHubCall) -> list[Json]:
    ref = call.query.get("ref", "").removeprefix("refs/heads/")
    pushes = [push for push in reversed(call.repo.pushes) if ref in ("", push.branch)]
    activity = []
    for push in call.page(pushes):
        kinds = {
            "branch_creation": push.before == NO_COMMIT,
            "branch_deletion": push.after == NO_COMMIT,
            "force_push": push.forced,
        }
        activity.append(
            {
                "id": push.id,
                "node_id": f"PSH_{push.id}",
                "ref": f"refs/heads/{push.branch}",
                "before": push.before,
                "after": push.after,
                "timestamp": shapes.stamp(push.time),
                "activity_type": next((kind for kind, applies in kinds.items() if applies), "push"),
                "actor": shapes.user(call.forge, push.user),
            }
        )
    return activity
