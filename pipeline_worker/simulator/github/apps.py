"""Routes about the App, its tokens and deliveries, and accounts."""

from pipeline_worker.simulator.github import access, shapes
from pipeline_worker.simulator.github.access import API, GitHubCall
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import LARGEST_PAGE, Answer, Json, Refusal, Routes, only
from pipeline_worker.simulator.webhooks import Delivery

routes = Routes(API)
EVENTS = (
    "check_run check_suite issue_comment issues merge_group pull_request pull_request_review "
    "pull_request_review_comment pull_request_review_thread push status workflow_job workflow_run"
)


def installation(call: GitHubCall, repo: Repository) -> Json:
    forge = call.forge
    if not (number := forge.installation_id(repo)):
        raise Refusal(404)
    account = shapes.namespace(forge, repo.namespace)
    return {
        "id": number,
        "app_id": access.APP_ID,
        "app_slug": forge.options.bot_login,
        "account": account,
        "target_id": account["id"],
        "target_type": account["type"],
        "repository_selection": "selected",
        "permissions": forge.permissions,
        "events": EVENTS.split(),
        "access_tokens_url": f"{forge.url}{API}/app/installations/{number}/access_tokens",
        "repositories_url": f"{forge.url}{API}/installation/repositories",
        "html_url": f"{forge.url}/settings/installations/{number}",
        **dict.fromkeys(("created_at", "updated_at"), shapes.stamp(repo.created_at)),
        **dict.fromkeys(("single_file_name", "suspended_by", "suspended_at")),
    }


def _installed(call: GitHubCall, number: int) -> list[Repository]:
    return [repo for repo in call.forge.repositories if call.forge.installation_id(repo) == number]


@routes.on("GET /app", "jwt")
async def get_app(call: GitHubCall) -> Json:
    return shapes.app(call.forge) | {"permissions": call.forge.permissions, "events": EVENTS.split()}


@routes.on("GET /app/installations", "jwt")
async def list_installations(call: GitHubCall) -> list[Json]:
    one_each = {repo.namespace: repo for repo in call.forge.repositories if call.forge.installation_id(repo)}
    return [installation(call, repo) for repo in call.page(list(one_each.values()))]


@routes.on("GET /app/installations/{#id}", "jwt")
async def get_installation(call: GitHubCall) -> Json:
    return installation(call, only(_installed(call, call.number("id"))))


@routes.on("POST /app/installations/{#id}/access_tokens", "jwt", "token")
async def create_token(call: GitHubCall) -> Answer:
    forge, available = call.forge, _installed(call, call.number("id"))
    only(available)
    wanted = [*call.body.get("repository_ids", ()), *call.body.get("repositories", ())]
    chosen = [repo for repo in available if repo.id in wanted or repo.name in wanted]
    if len(chosen) < len(set(wanted)):
        raise Refusal(422, "There is at least one repository that does not exist or is not accessible.")
    permissions = call.body.get("permissions") or forge.permissions
    if not all(access.covers(forge.permissions, name, level) for name, level in permissions.items()):
        raise Refusal(422, "The permissions requested are not granted to this installation.")
    token = access.mint(forge, call.number("id"), {repo.id for repo in chosen} or None, permissions)
    grant = forge.grants[token]
    answer = {
        "token": token,
        "expires_at": shapes.stamp(grant.expires_at),
        "permissions": grant.permissions,
        "repository_selection": "selected",
        **({"repositories": [shapes.repository(repo) for repo in chosen]} if chosen else {}),
    }
    return Answer(answer, 201)


def _grant(call: GitHubCall) -> access.Grant:
    if call.token not in call.forge.grants:
        raise Refusal(403, "This endpoint needs an installation access token.")
    return call.forge.grants[call.token]


@routes.on("DELETE /installation/token")
async def revoke_token(call: GitHubCall) -> Answer:
    _grant(call).expires_at = call.forge.now()
    return Answer(status=204)


@routes.on("GET /installation/repositories")
async def list_repositories(call: GitHubCall) -> Json:
    grant = _grant(call)
    found = [r for r in _installed(call, grant.installation) if r.id in (grant.repositories or {r.id})]
    return {"total_count": len(found), "repositories": [shapes.repository(r) for r in call.page(found)]}


@routes.on("GET /user")
async def get_own_user(call: GitHubCall) -> Json:
    if call.token in call.forge.grants:
        raise Refusal(403, "Resource not accessible by integration")
    return shapes.profile(call.forge, call.user)


@routes.on("GET /users/{login}")
async def get_user(call: GitHubCall) -> Json:
    accounts = call.forge.users.values()
    return shapes.profile(
        call.forge, only(a for a in accounts if a.login.lower() == call.path["login"].lower())
    )


def _delivery(delivery: Delivery) -> Json:
    failure = f"Invalid HTTP Response: {delivery.status}" if delivery.status else "failed to connect to host"
    return {
        "id": delivery.id,
        "guid": delivery.guid,
        "delivered_at": shapes.stamp(delivery.time),
        "redelivery": delivery.redelivery,
        "duration": 0.01,
        "status": "OK" if 200 <= delivery.status < 300 else failure,
        "status_code": delivery.status,
        "event": delivery.event,
        "action": delivery.payload.get("action"),
        "installation_id": delivery.payload.get("installation", {}).get("id"),
        "repository_id": delivery.repo_id,
    }


@routes.on("GET /app/hook/deliveries", "jwt")
async def list_deliveries(call: GitHubCall) -> list[Json]:
    statuses = {"success": range(200, 400), "failure": range(400, 600)}.get(call.query.get("status", ""))
    cursor = int(call.query.get("cursor", "").removeprefix("v1_") or call.forge.next_id())
    found = [
        d for d in reversed(call.forge.deliveries) if d.id < cursor and d.status in (statuses or [d.status])
    ]
    size = min(int(call.query.get("per_page", 30)), LARGEST_PAGE)
    if len(found) > size:
        call.headers["Link"] = f'<{call.link(cursor=f"v1_{found[size - 1].id}")}>; rel="next"'
    return [_delivery(delivery) for delivery in found[:size]]


def _find_delivery(call: GitHubCall) -> Delivery:
    return only(delivery for delivery in call.forge.deliveries if delivery.id == call.number("id"))


@routes.on("GET /app/hook/deliveries/{#id}", "jwt")
async def get_delivery(call: GitHubCall) -> Json:
    delivery = _find_delivery(call)
    request = {"headers": delivery.headers, "payload": delivery.payload}
    return _delivery(delivery) | {"request": request, "response": {"headers": None, "payload": None}}


@routes.on("POST /app/hook/deliveries/{#id}/attempts", "jwt")
async def redeliver(call: GitHubCall) -> Answer:
    call.forge.dispatch(call.forge.another_attempt(_find_delivery(call)))
    return Answer({}, 202)
