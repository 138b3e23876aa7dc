"""The API's description, paging and errors, and the `token` command."""

import asyncio
import io
import sys
from pathlib import Path

import jsonschema
import pytest
from openapi_spec_validator import validate

from bot.web.access.viewer import OPERATOR
from bot.web.operations.catalogue import OPERATIONS
from pipeline_worker.errors import BadInput, NotFound, Refused
from pipeline_worker.model import Repo
from pipeline_worker.store.lane import Subject
from pipeline_worker.store.runs import RunView
from tests.marks import on_github
from tests.stages.scripts import REQUEST, will


@on_github
async def test_the_description_is_valid_and_every_read_agrees_with_it(world, site):
    described = await (await site.stranger()).read("/openapi.json")
    validate(described)
    will(world.model, "plan")
    robot = await site.token()
    _, outcome = await robot.post("/pipelines", repository="acme/shop", request=REQUEST)
    await world.settle()

    reads = {path: methods["get"] for path, methods in described["paths"].items() if "get" in methods}
    for path, read in reads.items():
        query = {one["name"]: "acme/shop" for one in read["parameters"] if one["name"] == "repository"}
        body = await robot.read(path.removeprefix("/api/v1").format(**outcome), **query)
        schema = read["responses"]["200"]["content"]["application/json"]["schema"]
        jsonschema.validate(body, {**schema, "components": described["components"]})
    assert len(reads) == sum(operation.read_only for operation in OPERATIONS)


async def test_every_operation_is_closed_to_strangers(bare):
    stranger = await bare.stranger()
    for operation in OPERATIONS:
        call = stranger.get if operation.read_only else stranger.post
        status, body = await call(operation.path.format(id="1", order="1"))
        assert (status, body["error"]["code"]) == (401, "unauthenticated")


async def test_lists_are_paged_newest_first(bare):
    for number in range(5):
        subject = Subject(Repo("github", 1, "acme/shop"), "main", 1)
        view = RunView(f"a{number}", "review", subject, "done", "", "", "", "", number, number, None)
        await bare.site.storage.runs.show(view)
    robot, pages, cursor = await bare.token(), [], ""

    while cursor or not pages:
        page = await robot.read("/runs", limit=2, before=cursor, repository="Acme/Shop")
        pages.append([run["id"] for run in page["runs"]])
        cursor = page["next"]

    assert pages == [["a4", "a3"], ["a2", "a1"], ["a0"]]
    for filter in ({"kind": "fix-ci"}, {"state": "failed"}, {"forge": "gitlab"}):
        assert (await robot.read("/runs", **filter))["runs"] == []


@pytest.mark.parametrize(
    ("line", "body", "status", "words"),
    [
        ("GET /runs?limit=1000", b"", 400, "<= 100"),
        ("GET /runs?before=x", b"", 400, "before"),
        ("GET /runs?status=done", b"", 400, "This takes: repository"),
        ("GET /runs/%ff%00", b"", 404, "No run"),
        ("GET /nowhere", b"", 404, "nothing at this address"),
        ("DELETE /pipelines", b"", 405, "GET, HEAD, POST"),
        ("POST /pipelines", b"{", 400, "JSON object"),
        ("POST /pipelines", b'{"request": "\xff"}', 400, "JSON object"),
        ("POST /pipelines", b'{"a":' * 100_000, 400, "JSON object"),
        ("POST /pipelines", b'\xef\xbb\xbf{"request": "Go"}\r\n', 400, "`repository`"),
        ("POST /pipelines", b'{"repository": "a/b", "request": " "}', 400, "request is empty"),
        ("POST /pipelines", b" " * (1024 * 1024 + 1), 413, "1 MiB"),
    ],
    ids=lambda value: str(value)[:24],
)
async def test_a_bad_request_gets_its_cause_as_json(bare, line, body, status, words):
    (method, path), robot = line.split(), await bare.token()

    async with robot.http.request(method, f"{bare.url}/api/v1{path}", data=io.BytesIO(body)) as response:
        error = (await response.json())["error"]

    assert response.status == status
    assert words in error["message"]
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")


@on_github
async def test_people_manage_only_their_own_tokens_and_a_token_manages_none(world, site):
    tokens, people = site.site.tokens, [await site.sign_in(one) for one in (world.author, world.maintainer)]
    author, maintainer = [await site.site.sessions.viewer(one.cookie) for one in people]
    secret = await site.secret(by=people[0])

    assert ([token.by for token in await tokens.listed(author)], await tokens.listed(maintainer)) == (
        ["author"],
        [],
    )
    with pytest.raises(NotFound):
        await tokens.revoke(maintainer, "robot")
    with pytest.raises(Refused):
        await tokens.create(await site.site.bearer(secret), "child", ["pipelines:read"])
    for name, scopes, paths in (("Robot", ["pipelines:read"], []), ("x", ["admin"], []), (" ", [], [])):
        with pytest.raises(BadInput):
            await tokens.create(author, name, scopes, paths)


async def test_the_command_creates_lists_and_revokes(bare, redis_url, tmp_path):
    async def token(*words):
        process = await asyncio.create_subprocess_exec(
            *(Path(sys.executable).with_name("pipeline-worker"), "token", *words),
            env={"HOME": str(tmp_path), "PIPELINE_WORKER_REDIS_URL": redis_url},
            stdout=asyncio.subprocess.PIPE,
        )
        output, _ = await process.communicate()
        assert process.returncode == 0
        return output.decode().strip()

    secret = await token("create", "ci", "--scope", "pipelines:read,Pipelines:Write", "--repo", "acme/*")
    robot = await bare.stranger(headers={"Authorization": f"Bearer {secret}"})
    assert (await robot.get("/runs"))[0] == 200
    listed = await token("list")
    assert listed.split()[-2:] == ["acme/*", "pipelines:read,pipelines:write"]
    assert secret not in listed

    await token("revoke", "ci")
    assert (await robot.get("/runs"))[0] == 401


@on_github
async def test_tokens_expire_and_strangers_cannot_pile_them_up(world, site, monkeypatch):
    tokens, robot = site.site.tokens, await site.token()
    await tokens.create(OPERATOR, "lasting", ["pipelines:read"], days=0)
    monkeypatch.setattr("bot.web.access.tokens.CROWDED", 2)
    with pytest.raises(BadInput, match="no repository"):
        await site.secret(by=await site.sign_in(world.outsider))
    for days in (-1, "soon", 10**9):
        with pytest.raises(BadInput, match="days"):
            await tokens.create(OPERATOR, "odd", ["pipelines:read"], days=days)

    await world.advance(366 * 86400, settle=False)

    assert (await robot.get("/runs"))[0] == 401
    assert [token.name for token in await tokens.listed(OPERATOR)] == ["lasting"]
