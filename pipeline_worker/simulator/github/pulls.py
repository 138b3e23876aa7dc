"""Routes about pull requests and merging them."""

from typing import Any

from pipeline_worker.simulator import merging
from pipeline_worker.simulator.changes import Change
from pipeline_worker.simulator.diffs import FileDiff
from pipeline_worker.simulator.github import shapes, talk_shapes
from pipeline_worker.simulator.github.access import REPO, GitHubCall
from pipeline_worker.simulator.github.issues import checked_text, checked_title, in_state, invalid
from pipeline_worker.simulator.github.repos import find_commit
from pipeline_worker.simulator.routing import Answer, Json, Refusal, Routes, only

routes = Routes(REPO)
READ, WRITE = "pull_requests:read", "pull_requests:write"
MOST_COMMITS, MOST_FILES = 250, 3000
FILE_STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}
OBSTACLES = {
    "closed": "Pull Request is not mergeable",
    "conflict": "Pull Request has merge conflicts",
    "draft": "Pull Request is still a draft",
    "ci_running": "Required status checks are expected.",
    "ci_failed": "Required status checks are failing.",
    "approvals": "At least 1 approving review is required by reviewers with write access.",
    "threads": "All comments must be resolved.",
    "unsigned": "Commits must have verified signatures.",
}


def find_pull(call: GitHubCall) -> Change:
    return only(change for change in call.repo.changes if change.number == call.number("number"))


@routes.on("GET /pulls", READ)
async def list_pulls(call: GitHubCall) -> list[Json]:
    head, base = call.query.get("head", ""), call.query.get("base", "")
    found = [change for change in in_state(call, call.repo.changes) if base in ("", change.target)]
    if ":" in head:  # GitHub ignores a head with no owner
        found = [change for change in found if head == f"{change.source.namespace}:{change.branch}"]
    return [talk_shapes.short_pull(change) for change in call.page(found)]


@routes.on("GET /commits/{sha}/pulls", READ)
async def list_pulls_of_commit(call: GitHubCall) -> list[Json]:
    commit = await find_commit(call, call.path["sha"])
    found = [
        change
        for change in call.repo.changes
        if not change.fork and change.state != "closed"
        if commit in change.revision.commits or (change.merged and change.merged.sha == commit.sha)
    ]
    return [talk_shapes.short_pull(change) for change in call.page(found)]


@routes.on("POST /pulls", WRITE, "open_change")
async def create_pull(call: GitHubCall) -> Answer:
    repo, body = call.repo, call.body
    owner, _, branch = str(body.get("head", "")).rpartition(":")
    source = call.forge.find_repository(f"{owner}/{repo.name}") if owner else repo
    target, title = body.get("base", ""), body.get("title", "")
    description = checked_text(body.get("body"), "Issue", required=False)
    if not source or branch not in source.branches:
        raise invalid("PullRequest", "head", code="invalid")
    if target not in repo.branches:
        raise invalid("PullRequest", "base", code="invalid")
    checked_title(title, "PullRequest")
    if body.get("draft") and not repo.allow_drafts:
        raise Refusal(422, "Draft pull requests are not supported in this repository.")
    async with repo.proposing:
        if any((c.source, c.branch, c.target) == (source, branch, target) for c in call.forge.open_changes):
            message = f"A pull request already exists for {source.namespace}:{branch}."
            raise invalid("PullRequest", "head", message)
        if not await source.git.log(source.head(branch), repo.head(target)):
            raise invalid("PullRequest", "head", f"No commits between {target} and {branch}")
        change = await repo.propose(
            call.user, source, branch, target, title, description, bool(body.get("draft"))
        )
    return Answer(talk_shapes.pull(change, checked=False), 201)


@routes.on("GET /pulls/{#number}", READ, "change")
async def get_pull(call: GitHubCall) -> Json:
    change = find_pull(call)
    return talk_shapes.pull(change, checked=change.take_read())


@routes.on("PATCH /pulls/{#number}", WRITE, "edit_change")
async def update_pull(call: GitHubCall) -> Json:
    change, body = find_pull(call), call.body
    checked_text(body.get("body"), "Issue", required=False)
    if body.get("base", change.target) not in call.repo.branches:
        raise invalid("PullRequest", "base", code="invalid")
    await change.edit(call.user, title=body.get("title"), description=body.get("body"))
    if body.get("base", change.target) != change.target:
        await change.retarget(call.user, body["base"])
    if "state" in body:
        await (change.close if body["state"] == "closed" else change.reopen)(call.user)
    return talk_shapes.pull(change, checked=False)


@routes.on("GET /pulls/{#number}/commits", READ)
async def list_commits(call: GitHubCall) -> list[Json]:
    commits = find_pull(call).revision.commits[:MOST_COMMITS]
    return [shapes.commit(call.repo, commit) for commit in call.page(commits)]


def _file(change: Change, file: FileDiff) -> Json:
    return {
        "sha": file.blob,
        "filename": file.path,
        "status": FILE_STATUSES[file.status],
        "additions": file.additions,
        "deletions": file.deletions,
        "changes": file.additions + file.deletions,
        "blob_url": f"{change.repo.url}/blob/{change.head}/{file.path}",
        "raw_url": f"{change.repo.url}/raw/{change.head}/{file.path}",
        "contents_url": f"{shapes.api_url(change.repo)}/contents/{file.path}?ref={change.head}",
        **({"patch": file.patch} if file.patch else {}),
        **({"previous_filename": file.old_path} if file.status == "R" else {}),
    }


@routes.on("GET /pulls/{#number}/files", READ)
async def list_files(call: GitHubCall) -> list[Json]:
    change = find_pull(call)
    return [_file(change, file) for file in call.page(change.revision.files[:MOST_FILES])]


@routes.on("POST /pulls/{#number}/requested_reviewers", WRITE)
async def request_reviewers(call: GitHubCall) -> Answer:
    change, users = find_pull(call), call.forge.users
    logins = call.body.get("reviewers", [])
    if any(name not in users or users[name].bot or call.repo.role(users[name]) == "none" for name in logins):
        raise Refusal(422, "Reviews may only be requested from collaborators.")
    for name in [*logins, *(f"{call.repo.namespace}/{slug}" for slug in call.body.get("team_reviewers", ()))]:
        await change.request_review(call.user, name)
    return Answer(talk_shapes.short_pull(change), 201)


def checked_method(change: Change, method: Any) -> merging.Method:
    known: tuple[merging.Method, ...] = ("merge", "squash", "rebase")
    for name in known:
        if name == method and name in change.repo.merge_methods:
            return name
    raise Refusal(405, f"{str(method).capitalize()} merges are not allowed on this repository.")


@routes.on("PUT /pulls/{#number}/merge", "contents:write", "merge")
async def merge(call: GitHubCall) -> Json:
    change = find_pull(call)
    if call.body.get("sha", change.head) != change.head:
        raise Refusal(409, "Head branch was modified. Review and try the merge again.")
    if reason := merging.obstacle(change):
        raise Refusal(405, OBSTACLES[reason])
    if merging.has_queue(change):
        raise Refusal(405, "Changes must be made through the merge queue")
    await change.merge(call.user, checked_method(change, call.body.get("merge_method", "merge")))
    assert change.merged is not None
    return {"sha": change.merged.sha, "merged": True, "message": "Pull Request successfully merged"}
