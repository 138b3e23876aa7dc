"""A project's webhooks. One that has any sends its events there, and not to the forge-wide address."""

from __future__ import annotations

from dataclasses import dataclass, field

from pipeline_worker.simulator.gitlab.access import PROJECT, GitLabCall, required
from pipeline_worker.simulator.routing import Answer, Json, Refusal, Routes, only
from pipeline_worker.simulator.webhooks import Delivery

routes = Routes(PROJECT)

TRIGGERS = {
    "Push Hook": "push_events",
    "Merge Request Hook": "merge_requests_events",
    "Note Hook": "note_events",
    "Issue Hook": "issues_events",
    "Pipeline Hook": "pipeline_events",
    "Job Hook": "job_events",
}
FAILURES_TO_PAUSE = 4
LARGEST_EVENTS_PAGE = 20


@dataclass
class Hook:
    id: int
    project: int
    settings: Json
    deliveries: list[Delivery] = field(default_factory=list)

    @property
    def paused(self) -> bool:
        latest = self.deliveries[-FAILURES_TO_PAUSE:]
        return len(latest) == FAILURES_TO_PAUSE and all(one.status >= 400 for one in latest)

    def wants(self, event: str) -> bool:
        return bool(self.settings.get(TRIGGERS.get(event, ""))) and not self.paused

    def shape(self) -> Json:
        shown = {name: value for name, value in self.settings.items() if not name.endswith("token")}
        shown |= {f"{name}_present": bool(self.settings.get(name)) for name in ("token", "signing_token")}
        status = {"alert_status": "temporarily_disabled" if self.paused else "executable"}
        return {"id": self.id, "project_id": self.project, **shown, **status}


def _trigger(event: str) -> str:
    return event.lower().replace(" ", "_") + "s"


def _hooks(call: GitLabCall) -> list[Hook]:
    return [hook for hook in call.forge.hooks if hook.project == call.repo.id]


def _hook(call: GitLabCall) -> Hook:
    return only((hook for hook in _hooks(call) if hook.id == call.number("id")), "404 Not found")


@routes.on("GET /hooks", "maintain")
async def list_hooks(call: GitLabCall) -> list[Json]:
    return [hook.shape() for hook in call.page(_hooks(call))]


@routes.on("POST /hooks", "maintain", "hook")
async def add_hook(call: GitLabCall) -> Answer:
    required(call, "url")
    defaults = dict.fromkeys(TRIGGERS.values(), False) | {"push_events": True}
    call.forge.hooks.append(hook := Hook(call.forge.next_id(), call.repo.id, defaults | call.body))
    return Answer(hook.shape(), 201)


@routes.on("PUT /hooks/{#id}", "maintain", "hook")
async def edit_hook(call: GitLabCall) -> Json:
    hook = _hook(call)
    if call.body.get("url", hook.settings["url"]) != hook.settings["url"]:
        hook.settings.pop("token", None)
    hook.settings |= call.body
    return hook.shape()


@routes.on("DELETE /hooks/{#id}", "maintain", "hook")
async def delete_hook(call: GitLabCall) -> Answer:
    call.forge.hooks.remove(_hook(call))
    return Answer(status=204)


@routes.on("GET /hooks/{#id}/events", "maintain")
async def list_events(call: GitLabCall) -> list[Json]:
    if int(call.query.get("per_page", LARGEST_EVENTS_PAGE)) > LARGEST_EVENTS_PAGE:
        raise Refusal(400, "per_page does not have a valid value")
    return [
        {"id": one.id, "trigger": _trigger(one.event), "response_status": str(one.status or "internal error")}
        for one in call.page(_hook(call).deliveries[::-1])
    ]
