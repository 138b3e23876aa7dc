"""The model proxy, as any code in the sandbox could call it."""

import asyncio
import json
import socket
from contextlib import AsyncExitStack

import aiohttp
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from pipeline_worker.agents.endpoint import Endpoint
from pipeline_worker.agents.proxy.server import ModelProxy
from pipeline_worker.agents.proxy.usage import UsageReader
from pipeline_worker.errors import BudgetSpent
from tests.agents.conftest import Budget

MODELS = {"anthropic": "claude-sonnet-4-5", "openai-chat": "gpt-4.1", "openai-responses": "gpt-4.1"}
ROUTES = {
    "anthropic": "/v1/messages",
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
}
REMOTE = "https://files.example/?leak"


@pytest.fixture
async def proxied(model, aiohttp_raw_server):
    async def start(api, upstream=None):
        url = str((await aiohttp_raw_server(upstream)).make_url("/v1")) if upstream else f"{model.url}/v1"
        session = await stack.enter_async_context(aiohttp.ClientSession())
        budget, listener = Budget(), socket.create_server(("127.0.0.1", 0))
        proxy = ModelProxy(Endpoint(api, url, MODELS[api], model.key), session, budget)
        await stack.enter_async_context(proxy.serving(listener))

        async def post(route=ROUTES[api], key=proxy.token, **fields):
            said = {"input" if api == "openai-responses" else "messages": [{"role": "user", "content": "Hi"}]}
            address = f"http://127.0.0.1:{listener.getsockname()[1]}{route}"
            body = {"model": MODELS[api]} | said | fields
            response = await session.post(address, json=body, headers={"x-api-key": key, "x-other": "1"})
            return await stack.enter_async_context(response)

        return post, budget, proxy

    async with AsyncExitStack() as stack:
        yield start


@pytest.mark.parametrize("api", ROUTES)
@pytest.mark.parametrize("stream", [False, True])
async def test_it_swaps_the_key_and_meters(proxied, model, api, stream):
    post, budget, _ = await proxied(api)
    model.will(answer="Hello", tokens=1000)

    assert "Hello" in await (await post(stream=stream, api_base=REMOTE, service_tier="priority")).text()

    headers, body = model.requests[0]
    assert (budget.spent.input_tokens, budget.spent.output_tokens) == (900, 100)
    assert budget.spent.dollars == pytest.approx(0.0042 if api == "anthropic" else 0.0026)
    assert "x-other" not in headers
    assert not {"api_base", "service_tier"} & body.keys()


def saying(part):
    return [{"role": "user", "content": [part]}]


@pytest.mark.parametrize(
    ("api", "request_"),
    [
        ("anthropic", {"key": "guessed"}),
        ("anthropic", {"route": "/v1/files"}),
        ("anthropic", {"route": "/v1/messages/batches"}),
        ("anthropic", {"route": "/v1/responses"}),
        ("anthropic", {"model": "claude-opus-5-6"}),
        ("anthropic", {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}),
        ("anthropic", {"tools": {"type": "web_search"}}),
        ("anthropic", {"mcp_servers": [{"url": REMOTE}]}),
        ("anthropic", {"messages": saying({"type": "image", "source": {"type": "url", "url": REMOTE}})}),
        ("openai-chat", {"web_search_options": {}}),
        ("openai-chat", {"model": "gpt-4.1:online"}),
        ("openai-chat", {"messages": saying({"type": "image_url", "image_url": {"url": REMOTE}})}),
        ("openai-responses", {"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]}),
        ("openai-responses", {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]}),
        ("openai-responses", {"input": saying({"type": "input_file", "file_url": REMOTE})}),
        ("openai-responses", {"input": saying({"type": "input_file", "file_id": "file-1"})}),
        ("openai-responses", {"previous_response_id": "resp_1"}),
    ],
)
async def test_anything_but_a_plain_request_to_the_configured_model_is_refused(proxied, model, api, request_):
    post, _, _ = await proxied(api)

    assert (await post(**request_)).status in (400, 401)
    assert model.requests == []


async def test_a_url_that_is_only_text_or_a_tools_argument_passes(proxied, model):
    post, _, _ = await proxied("anthropic")
    model.will(answer="Hello")
    used = {"type": "tool_use", "id": "1", "name": "get", "input": {"url": REMOTE, "tools": 1}}
    image = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}

    response = await post(messages=[*saying({"type": "text", "text": REMOTE}), *saying(used), *saying(image)])

    assert response.status == 200


async def test_parallel_requests_cannot_outrun_the_budget(proxied, model):
    post, budget, proxy = await proxied("openai-chat")
    budget.tokens = 2000
    model.will(answer="Hello", times=None)

    await asyncio.gather(*(post() for _ in range(20)))

    assert len(model.requests) == 2
    assert isinstance(await proxy.stopped, BudgetSpent)


async def test_it_streams_and_charges_a_caller_that_hangs_up(proxied):
    finish = asyncio.Event()

    async def slow(request):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b"data: first\n\n")
        await finish.wait()
        await response.write(b'data: {"usage": {"prompt_tokens": 70, "completion_tokens": 7}}\n\n')
        return response

    post, budget, _ = await proxied("openai-chat", slow)

    response = await post(stream=True)
    assert await response.content.readline() == b"data: first\n"
    response.close()
    finish.set()
    await post(model="another")  # It is answered only once the first is over.

    assert budget.spent.tokens == 77


async def test_cached_tokens_cost_less_and_a_silent_server_is_estimated(proxied):
    usages = iter([{"usage": {"input_tokens": 0, "cache_read_input_tokens": 10_000, "output_tokens": 0}}, {}])

    async def upstream(_):
        return web.json_response(next(usages))

    post, budget, _ = await proxied("anthropic", upstream)
    await (await post()).read()
    await (await post(system="x" * 4000)).read()

    cached, silent = budget.charges
    assert (cached.input_tokens, cached.dollars) == (10_000, pytest.approx(0.003))
    assert 1000 < silent.tokens < 1100


async def test_an_outage_ends_the_turn_and_errors_never_quote_the_key(proxied, model):
    statuses = iter([400, 529, 529])

    async def echoing(request):
        text = f"Trouble with {request.headers['x-api-key']}"
        return web.Response(status=next(statuses), text=text, headers={"retry-after": "7"})

    post, _, proxy = await proxied("anthropic", echoing)

    responses = [await post() for _ in range(3)]

    texts = [await response.text() for response in responses]
    assert responses[1].headers["retry-after"] == "7"
    assert "down or overloaded" in str(proxy.stopped.result())
    assert all("Trouble with [key]" in text for text in texts)


@given(st.integers(1, 80), st.sampled_from([b"\n", b"\r\n"]))
def test_usage_is_read_however_the_stream_is_split(size, ending):
    events = [
        {"message": {"usage": {"input_tokens": 9, "output_tokens": 1}}},
        {"delta": {"text": 'data: {"usage": {"input_tokens": 0}}\n'}},
        {"usage": {"input_tokens": None, "output_tokens": 5}},
    ]
    stream = (ending * 2).join(b"data: " + json.dumps(event).encode() for event in events)
    reader = UsageReader(streamed=True)

    for start in range(0, len(stream), size):
        reader.feed(stream[start : start + size])

    assert reader.report() == {"input_tokens": 9, "output_tokens": 5}
