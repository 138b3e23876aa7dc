"""Routes for signing in with the App, and for what a user's token can reach."""

from urllib.parse import urlencode

from pipeline_worker.simulator.accounts import at_least
from pipeline_worker.simulator.github import apps, shapes
from pipeline_worker.simulator.github.access import API, GitHubCall
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import Answer, Json, Routes, only

routes = Routes("")


@routes.on("GET /login/oauth/authorize", "nothing")
async def authorize(call: GitHubCall) -> Answer:
    return call.forge.oauth.authorize(call)


@routes.on("POST /login/oauth/access_token", "nothing", "sign-in")
async def create_token(call: GitHubCall) -> Answer:
    """A refusal has status 200 too, and the answer is a form unless JSON is asked for."""
    oauth, form = call.forge.oauth, {**call.query, **call.body}
    if not oauth.knows_client(form):
        body: Json = {"error": "incorrect_client_credentials"}
    elif tokens := oauth.redeem(form):
        body = {**tokens, "refresh_token_expires_in": 15897600, "scope": "", "token_type": "bearer"}
    else:
        body = {"error": "bad_refresh_token" if "refresh_token" in form else "bad_verification_code"}
    return Answer(body if "json" in call.request.headers.get("accept", "") else urlencode(body).encode())


def _reachable(call: GitHubCall) -> list[Repository]:
    """Being public is not enough: the user needs a role."""
    live = [repo for repo in call.forge.repositories if not repo.deleted]
    return [repo for repo in live if call.forge.installation_id(repo) and repo.role(call.user) != "none"]


@routes.on(f"GET {API}/user/installations")
async def list_installations(call: GitHubCall) -> Json:
    one_each = list({repo.namespace: repo for repo in _reachable(call)}.values())
    listed = [apps.installation(call, repo) for repo in call.page(one_each)]
    return {"total_count": len(one_each), "installations": listed}


@routes.on(f"GET {API}/user/installations/{{#id}}/repositories")
async def list_repositories(call: GitHubCall) -> Json:
    found = [repo for repo in _reachable(call) if call.forge.installation_id(repo) == call.number("id")]
    only(found)
    listed = []
    for repo in call.page(found):
        role = repo.role(call.user)
        rights = {"pull": True, "push": at_least(role, "write"), "admin": role == "admin"}
        listed.append(shapes.repository(repo) | {"permissions": rights})
    return {"total_count": len(found), "repositories": listed}
