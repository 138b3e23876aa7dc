"""Routes for signing in with an OAuth application."""

from pipeline_worker.simulator.gitlab.access import GitLabCall
from pipeline_worker.simulator.routing import Answer, Refusal, Routes

routes = Routes("/oauth")


@routes.on("GET /authorize", "nothing")
async def authorize(call: GitLabCall) -> Answer:
    if call.query.get("response_type") != "code":
        raise Refusal(400, "The authorization server does not support this response type.")
    return call.forge.oauth.authorize(call)


@routes.on("POST /token", "nothing", "sign-in")
async def create_token(call: GitLabCall) -> Answer:
    oauth, form = call.forge.oauth, {**call.query, **call.body}
    if not oauth.knows_client(form):
        return Answer({"error": "invalid_client"}, 401)
    if form.get("grant_type") not in ("authorization_code", "refresh_token"):
        return Answer({"error": "unsupported_grant_type"}, 400)
    if (tokens := oauth.redeem(form)) is None:
        return Answer({"error": "invalid_grant"}, 400)
    created = int(call.forge.now().timestamp())
    return Answer({**tokens, "token_type": "Bearer", "scope": "read_api", "created_at": created})
