"""Routes about users and projects: members, branches, files and commits."""

import base64

from pipeline_worker.simulator.accounts import Account, Role, at_least
from pipeline_worker.simulator.gitlab import shapes
from pipeline_worker.simulator.gitlab.access import API, LEVELS, PROJECT, GitLabCall, flag, required
from pipeline_worker.simulator.gitstore import Commit, Entry
from pipeline_worker.simulator.routing import Answer, Json, Refusal, Routes, only

instance = Routes(API)
routes = Routes(PROJECT)


@instance.on("GET /user")
async def get_own_user(call: GitLabCall) -> Json:
    emails = {"email": call.user.email, "commit_email": call.user.email, "public_email": None}
    return shapes.user(call.forge, call.user) | emails | {"bot": call.user.bot}


@instance.on("GET /users")
async def find_users(call: GitLabCall) -> list[Json]:
    words = call.query.get("search", "")
    found = [a for a in call.forge.users.values() if words == a.email or words in a.login]
    found = [account for account in found if call.query.get("username", account.login) == account.login]
    return [shapes.user(call.forge, account) for account in call.page(found)]


def _account(call: GitLabCall, message: str) -> Account:
    return only((a for a in call.forge.users.values() if a.id == call.number("id")), message)


@instance.on("GET /users/{#id}")
async def get_user(call: GitLabCall) -> Json:
    account = _account(call, "404 User Not Found")
    return shapes.user(call.forge, account) | {"bot": account.bot}


@instance.on("GET /version")
async def get_version(call: GitLabCall) -> Json:
    return {"version": "19.1.0-ee", "revision": "simulated", "enterprise": True}


@instance.on("GET /personal_access_tokens/self")
async def get_own_token(call: GitLabCall) -> Json:
    state = {"active": True, "revoked": False, "expires_at": None}
    return {"id": call.user.id, "user_id": call.user.id, "name": "simulated", "scopes": ["api"], **state}


@instance.on("GET /projects")
async def list_projects(call: GitLabCall) -> list[Json]:
    level = int(call.query.get("min_access_level", 10 if flag(call, "membership") else 0))
    live = [repo for repo in call.forge.repositories if not repo.deleted]
    found = [repo for repo in live if LEVELS[repo.role(call.user)] >= max(level, repo.private)]
    return [shapes.project(repo) for repo in call.page(found)]


@routes.on("GET")
async def get_project(call: GitLabCall) -> Json:
    direct, role = call.repo.members.get(call.user), call.repo.role(call.user)
    rights = {
        "project_access": {"access_level": LEVELS[direct]} if direct else None,
        "group_access": {"access_level": LEVELS[role]} if role not in (direct, "none") else None,
    }
    return shapes.project(call.repo) | {"permissions": rights}


@routes.on("GET /members(?P<all>/all)?/{#id}", action="permission")
async def get_member(call: GitLabCall) -> Json:
    account = _account(call, "404 Not found")
    role: Role = call.repo.role(account) if "all" in call.path else call.repo.members.get(account, "none")
    if role == "none":
        raise Refusal(404, "404 Not found")
    return shapes.user(call.forge, account) | {"access_level": LEVELS[role], "membership_state": "active"}


@routes.on("GET /push_rule", "maintain")
async def get_push_rule(call: GitLabCall) -> Json | Answer:
    if not call.repo.signed_commits_only:
        return Answer(b"null", headers={"Content-Type": "application/json"})
    return {"id": 1, "project_id": call.repo.id, "reject_unsigned_commits": True}


async def find_commit(call: GitLabCall, name: str) -> Commit:
    if commit := await call.repo.git.resolve(call.repo.default_branch if name == "HEAD" else name):
        return commit
    raise Refusal(404, "404 Commit Not Found")


@routes.on("GET /repository/branches/{branch}", action="branch")
async def get_branch(call: GitLabCall) -> Json:
    repo, name = call.repo, call.path["branch"]
    if name not in repo.branches:
        raise Refusal(404, "404 Branch Not Found")
    rules = repo.protection(name)
    protected = rules is not None
    return {
        "name": name,
        "commit": shapes.commit(repo, await find_commit(call, name)),
        "protected": protected,
        "default": name == repo.default_branch,
        "developers_can_push": False,
        "developers_can_merge": rules is not None and rules.merge_role == "write",
        "can_push": not protected and at_least(repo.role(call.user), "write"),
        "web_url": f"{repo.url}/-/tree/{name}",
    }


@routes.on("GET /protected_branches", "maintain")
async def list_protected_branches(call: GitLabCall) -> list[Json]:
    def levels(role: Role) -> list[Json]:
        return [{"access_level": LEVELS[role], "user_id": None, "group_id": None}]

    return [
        {
            "id": number,
            "name": name,
            "push_access_levels": levels("none"),
            "merge_access_levels": levels(rules.merge_role),
        }
        for number, (name, rules) in call.page(list(enumerate(call.repo.protections.items(), 1)))
    ]


@routes.on("GET /repository/files/{path}(?P<raw>/raw)?", action="read_file")
async def get_file(call: GitLabCall) -> Json | Answer:
    ref = call.query.get("ref", "HEAD") if "raw" in call.path else required(call, "ref")
    path, sha = call.path["path"], (await find_commit(call, ref)).sha
    if (content := await call.repo.git.read(sha, path)) is None:
        raise Refusal(404, "404 File Not Found")
    if "raw" in call.path:
        return Answer(content, headers={"Content-Type": "text/plain; charset=utf-8"})
    encoded = {"encoding": "base64", "content": base64.b64encode(content).decode(), "size": len(content)}
    return {"file_path": path, "ref": ref, "commit_id": sha, **encoded}


@routes.on("GET /repository/tree", action="folder")
async def list_tree(call: GitLabCall) -> list[Json]:
    commit = await call.repo.git.resolve(call.query.get("ref", call.repo.default_branch))
    if not commit:
        raise Refusal(404, "404 Tree Not Found")
    if not (entries := await call.repo.git.listing(commit.sha, call.query.get("path", ""))):
        raise Refusal(404, "404 invalid revision or path Not Found")
    return [
        {"id": e.oid, "name": e.path.rpartition("/")[2], "type": e.kind, "path": e.path, "mode": e.mode}
        for e in call.page(entries)
    ]


@routes.on("GET /repository/commits/{sha}")
async def get_commit(call: GitLabCall) -> Json:
    return shapes.commit(call.repo, await find_commit(call, call.path["sha"]))


async def _apply(call: GitLabCall, parent: str, action: Json, files: dict[str, Entry | None]) -> None:
    git, path, kind = call.repo.git, action.get("file_path", ""), action.get("action")
    if kind not in ("create", "update", "delete", "chmod"):
        raise Refusal(400, error="actions[0][action] does not have a valid value")
    stored, seen = await git.entry(parent, path), action.get("last_commit_id")
    if seen and kind != "create" and await git.entry(seen, path) != stored:
        raise Refusal(400, f"The file has changed since you started editing it: {path}")
    if path not in files:
        files[path] = Entry(await git.read(parent, path) or b"", stored[0]) if stored else None
    current = files[path]
    if (kind == "create") != (current is None):
        raise Refusal(400, "A file with this name " + ("already exists" if current else "doesn't exist"))
    mode = "100755" if action.get("execute_filemode") else "100644"
    if kind == "delete":
        files[path] = None
    elif kind == "chmod" and current:
        files[path] = Entry(current.content, mode)
    else:
        text = action.get("content", "")
        content = base64.b64decode(text) if action.get("encoding") == "base64" else text
        files[path] = Entry(content, current.mode if current else mode)


@routes.on("POST /repository/commits", "write", "commit")
async def create_commit(call: GitLabCall) -> Answer:
    repo, branch, message = call.repo, required(call, "branch"), required(call, "commit_message")
    start, before = call.body.get("start_sha") or call.body.get("start_branch"), repo.branches.get(branch)
    if before and start and start != branch and not flag(call, "force"):
        raise Refusal(400, f"A branch called '{branch}' already exists.")
    if not before and not (start and repo.git.can_hold(f"refs/heads/{branch}")):
        raise Refusal(400, "You can only create or edit files when you are on a branch")
    parent = (await find_commit(call, start or branch)).sha
    files: dict[str, Entry | None] = {}
    for action in required(call, "actions"):
        await _apply(call, parent, action, files)
    sha = await repo.git.commit(call.user, message, [parent], files)
    if call.forge.options.signs_api_commits:
        call.forge.signed.add(sha)
    commits = await repo.git.log(sha, parent)
    if words := await call.forge.push_refusal(repo, call.user, branch, commits, call.token):
        raise Refusal(403 if repo.protection(branch) else 400, words.partition("\n")[0])
    if repo.branches.get(branch) != before:
        raise Refusal(400, f"Could not update refs/heads/{branch}. Please refresh and try again.")
    await repo.move_branch(call.user, branch, sha)
    return Answer(shapes.commit(repo, commits[0]), 201)
