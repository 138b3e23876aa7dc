import json
import re

import pytest
from aiohttp import web
from gidgethub.sansio import validate_event
from standardwebhooks import Webhook

from pipeline_worker.simulator.forges import Annotation, JobSpec
from tests.simulator.specs import read_spec, resolve

# Sent by current servers, says GitLab's documentation or source, but absent from the captures.
NEWER_GITLAB_FIELDS = {
    "merge_request": {"state", "re_requested", "draft", "target_branch"},
    "note": {"internal", "draft", "reviewer_ids"},
    "pipeline": {"iid", "url", "failure_reason"},
    "build": {"project", "source_pipeline"},
}
# Required by GitHub's REST spec, which is newer than its webhook schemas.
NEWER_GITHUB_FIELDS = r"label.*\.archived_(at|by)$|requested_team.*\.(type|parent)$"
TYPES = {dict: "object", list: "array", str: "string", int: "integer", bool: "boolean", type(None): "null"}


async def busy_day(scene):
    """Sets off every kind of webhook."""
    repo, author, maintainer = scene.repo, scene.author, scene.maintainer
    failing = JobSpec(lambda: (1, "broken"), annotations=[Annotation("rows.txt", 10, "wrong")], child=True)
    repo.ci.jobs |= {"test": failing, "lint": lambda: (0, "")}
    change = await scene.open_change(description="Words", draft=True)
    await change.set_draft(author, False)
    await change.push(author, {"more.txt": "more\n"})
    await change.request_review(author, maintainer)
    await change.request_review(author, scene.pick("acme/team", maintainer))
    await change.edit(author, title="Better", description="More words")
    thread = await change.add_thread(maintainer, "rows.txt", 10, "Why?")
    await (await thread.reply(author, "Because")).edit("Just because")
    await thread.resolve(maintainer)
    await change.dismiss(maintainer, await change.review(maintainer, "Fine", "approved"))
    for topic in (change, await repo.open_issue(author, "Rows are wrong", "Very")):
        await topic.label(maintainer, "bug")
        await (await topic.comment(author, "Hello")).edit("Hello there")
    for via in ("check", "status"):
        await repo.ci.report(change.head, f"outside-{via}", "failed", "Summary\nText", via=via)
    repo.ci.jobs = {"lint": lambda: (0, "")}
    await repo.push(maintainer, "next", {"next.txt": "next\n"})
    await change.retarget(author, "next")
    await change.enqueue(maintainer)
    await scene.forge.settle()
    assert change.state == "merged"


@pytest.mark.parametrize("options", [{"signing_token": True}])
async def test_deliveries_are_signed_and_a_lost_one_can_be_sent_again(scene, aiohttp_server):
    forge, received = scene.forge, []

    async def receive(request):
        received.append((request.headers, await request.read()))
        return web.Response(status=202)

    app = web.Application()
    app.router.add_post(f"/webhooks/{forge.name}", receive)
    await scene.repo.open_issue(scene.author, "Lost")
    forge.send_webhooks_to(str((await aiohttp_server(app)).make_url("/")))
    await scene.repo.open_issue(scene.author, "Délivré")
    assert forge.busy
    await forge.settle()
    lost = forge.deliveries[0]
    await forge.redeliver(lost)

    assert [delivery.status for delivery in forge.deliveries] == [0, 202, 202]
    assert received[1][0][scene.pick("X-GitHub-Delivery", "webhook-id")] == lost.guid
    settings = {name.partition("__")[2]: value for name, value in forge.environment().items()}
    for headers, body in received:
        if scene.on_github:
            validate_event(body, signature=headers["X-Hub-Signature-256"], secret=settings["WEBHOOK_SECRET"])
        else:
            assert headers["X-Gitlab-Token"] == settings["WEBHOOK_SECRET"]
            Webhook(settings["SIGNING_TOKEN"]).verify(body, dict(headers))


def fields(value, path=()):
    """Every path in a payload, with its JSON type. All items of a list share a path."""
    yield path, TYPES.get(type(value), "number")
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else (("[]", item) for item in value):
            yield from fields(item, (*path, key))


def alternatives(spec, schema):
    schema = resolve(spec, schema)
    yield schema
    for option in (*schema.get("oneOf", ()), *schema.get("anyOf", ()), *schema.get("allOf", ())):
        yield from alternatives(spec, option)


def declared_types(spec, schema, path):
    for option in alternatives(spec, schema):
        if not path:
            kinds = option.get("type", [])
            yield from [kinds] if isinstance(kinds, str) else kinds
        elif child := option.get("items") if path[0] == "[]" else option.get("properties", {}).get(path[0]):
            yield from declared_types(spec, child, path[1:])


def real_fields(data, forge_name, belongs):
    files = [
        (file.name, json.loads(file.read_bytes())) for file in (data / "forges" / forge_name).glob("*.json")
    ]
    return {field for name, payload in files if belongs(name, payload) for field in fields(payload)}


@pytest.mark.parametrize("forge_name", ["github"])
async def test_github_payloads_hold_only_fields_that_github_sends(scene, data):
    await busy_day(scene)
    spec = json.loads(read_spec(data, "github-webhooks.openapi.json.gz"))
    events, wrong = {delivery.event for delivery in scene.forge.deliveries}, set()
    real = {
        event: real_fields(data, "github", lambda name, _, e=event: name.startswith(f"{e}."))
        for event in events
    }

    for delivery in scene.forge.deliveries:
        name = "-".join(filter(None, [delivery.event, delivery.payload.get("action")])).replace("_", "-")
        schema = spec["webhooks"][name]["post"]["requestBody"]["content"]["application/json"]["schema"]
        for path, kind in set(fields(delivery.payload)) - real[delivery.event]:
            newer = re.search(NEWER_GITHUB_FIELDS, ".".join(path))
            if not newer and kind not in set(declared_types(spec, schema, path)):
                wrong.add(f"{delivery.event} {'.'.join(path)}: {kind}")

    assert not wrong, "\n".join(sorted(wrong))
    assert len(events) == 13


@pytest.mark.parametrize("forge_name", ["gitlab"])
async def test_gitlab_payloads_hold_only_fields_that_real_ones_have(scene, data):
    await busy_day(scene)
    kinds, wrong = {delivery.payload["object_kind"] for delivery in scene.forge.deliveries}, set()

    for kind in kinds:
        real = real_fields(data, "gitlab", lambda _, payload, kind=kind: payload["object_kind"] == kind)
        paths = {path for path, _ in real}
        sent = {
            f for d in scene.forge.deliveries if d.payload["object_kind"] == kind for f in fields(d.payload)
        }
        for path, type_name in sent - real:
            # A capture's null, or its empty list, says nothing of what the field can hold.
            unknown = any({t for p, t in real if p == path[:n]} == {"null"} for n in range(len(path) + 1))
            empty = (
                "[]" in path
                and path[: path.index("[]") + 1] not in paths
                and path[: path.index("[]")] in paths
            )
            newer = path not in paths and NEWER_GITLAB_FIELDS.get(kind, set()) & set(path)
            if not (unknown or empty or newer or (type_name == "null" and path in paths)):
                wrong.add(f"{kind} {'.'.join(path)}: {type_name}")

    assert not wrong, "\n".join(sorted(wrong))
    assert len(kinds) == 6
