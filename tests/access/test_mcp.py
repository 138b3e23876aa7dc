"""The SDK's own client against /mcp."""

from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.stages.scripts import REQUEST, will


@asynccontextmanager
async def connected(site, secret, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {secret}", "Host": "bot.example.com"}) as http,
        Client(streamable_http_client(f"{site.url}/mcp", http_client=http), **options) as client,
    ):
        yield client


async def test_a_client_starts_lists_and_abandons_a_pipeline(world, site):
    will(world.model, "plan")
    work = {"repository": "acme/shop", "request": REQUEST}
    async with connected(site, await site.secret(by=await site.sign_in(world.maintainer))) as client:

        async def call(name, **arguments):
            result = await client.call_tool(name, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        assert (await client.call_tool("pipelines__start", {**work, "agent": "claude"})).is_error
        id = (await call("pipelines__start", **work, kind="change"))["id"]
        await world.settle()

        [card] = (await call("pipelines__list"))["pipelines"]
        assert (card["id"], card["status"]) == (id, "blocked")
        assert "My plan report." in (await call("pipelines__stages", id=id))["stages"][0]["output"]
        word = {"id": id, "digest": (await call("gates__get", id=id))["digest"], "decision": "approve"}
        assert (await client.call_tool("gates__decide", word)).is_error
        assert (await client.call_tool("pipelines__advance", {"id": id})).is_error
        await call("pipelines__abandon", id=id)
        assert (await call("pipelines__get", id=id))["status"] == "abandoned"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_tools_say_whether_they_only_read_and_a_token_keeps_to_its_scopes(bare, mode):
    async with connected(bare, await bare.secret("pipelines:read"), mode=mode) as client:
        tools = (await client.list_tools()).tools
        listed = await client.call_tool("pipelines__list", {})
        refused = await client.call_tool("pipelines__start", {"repository": "a/b", "request": "Go"})

    assert {tool.name for tool in tools if not tool.annotations.read_only_hint} == {
        *("pipelines__start", "pipelines__advance", "pipelines__abandon", "runs__stop", "runs__retry")
    }
    assert {"pipelines__list", "pipelines__get", "pipelines__stages"} < {tool.name for tool in tools}
    assert listed.structured_content == {"pipelines": [], "next": ""}
    assert "lacks the scope pipelines:write" in refused.content[0].text


async def test_only_a_token_opens_it(bare):
    for visitor in (await bare.stranger(), await bare.operator()):
        async with visitor.http.post(f"{bare.url}/mcp", json={}) as response:
            assert (response.status, response.headers["WWW-Authenticate"].split()[0]) == (401, "Bearer")
