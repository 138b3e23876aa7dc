"""Tokens, roles and the parameters of a call."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pipeline_worker.simulator.accounts import ROLES, Account, Role, at_least
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import Call, Refusal

if TYPE_CHECKING:
    from pipeline_worker.simulator.gitlab.site import GitLab

    GitLabCall = Call[GitLab]
else:
    GitLabCall = Call

API = "/api/v4"
PROJECT = API + "/projects/{project}"
MERGE_REQUEST = PROJECT + "/merge_requests/{#iid}"
LEVELS = dict(zip(ROLES, (0, 10, 20, 30, 40, 50), strict=True))


def can_see(repo: Repository, user: Account | None) -> bool:
    return not repo.private or (user is not None and repo.role(user) != "none")


def admit(call: GitLabCall) -> None:
    if call.route.needs == "nothing":
        return
    headers = call.request.headers
    call.token = headers.get("private-token") or headers.get("authorization", "").removeprefix("Bearer ")
    if call.token not in call.forge.tokens:
        raise Refusal(401)
    call.user = call.forge.tokens[call.token]
    # GitLab takes any parameter from the query as well as from the body.
    call.body = {**call.query, **call.body}
    if "project" in call.path:
        repo = call.forge.find_repository(call.path["project"])
        if not repo or not can_see(repo, call.user):
            raise Refusal(404, "404 Project Not Found")
        call.repo = repo
        needed: Role = next((role for role in ROLES if role == call.route.needs), "none")
        if not at_least(repo.role(call.user), needed):
            raise Refusal(403)


def required(call: GitLabCall, name: str) -> Any:
    if call.body.get(name) is None:
        raise Refusal(400, error=f"{name} is missing")
    return call.body[name]


def flag(call: GitLabCall, name: str) -> bool:
    return str(call.body.get(name)).lower() in ("true", "1")


def matching(call: GitLabCall, shaped: list[dict[str, Any]], *names: str) -> list[dict[str, Any]]:
    """Those whose fields equal the query's parameters of the same names."""
    wanted = {name: call.query[name] for name in names if name in call.query}
    return [item for item in shaped if all(str(item[name]) == value for name, value in wanted.items())]
