"""Which model requests a sandbox may make. Any code in it can reach the proxy, not only the agent."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pipeline_worker.agents.endpoint import Endpoint
from pipeline_worker.settings.agents import Api

ROUTES: dict[str, Api] = {
    "/messages": "anthropic",
    "/messages/count_tokens": "anthropic",
    "/chat/completions": "openai-chat",
    "/responses": "openai-responses",
}
# Tools that the caller runs. With any other, the provider would reach the network on the sandbox's behalf.
CLIENT_TOOLS = (None, "function", "custom", "namespace", "local_shell", "apply_patch")
REMOTE_FIELDS = ("mcp_servers", "container", "web_search_options", "plugins", "background")
STORED_FIELDS = ("previous_response_id", "conversation", "prompt")
# The rest are dropped: gateways have fields that choose another model, server or price.
PASSED_FIELDS = frozenset(
    {"model", "messages", "input", "system", "instructions", "tools", "tool_choice", "parallel_tool_calls"}
    | {"max_tokens", "max_completion_tokens", "max_output_tokens", "stop", "stop_sequences", "stream"}
    | {"temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty", "verbosity"}
    | {"thinking", "reasoning", "reasoning_effort", "output_config", "response_format", "text", "include"}
    | {"cache_control", "prompt_cache_key", "prompt_cache_options", "context_management", "store"}
)
MAX_NESTING = 50
INLINE = r"data:.*|[A-Za-z0-9+/=]*"


class Forbidden(Exception):
    """Its message goes back to the caller."""


def vet(endpoint: Endpoint, route: str, raw: bytes) -> tuple[Endpoint, bytes]:
    """The endpoint with the API that the request uses, and the body to send on."""
    if route not in ROUTES or replace(endpoint, api=ROUTES[route]).vendor != endpoint.vendor:
        raise Forbidden("Only model requests are allowed.")
    try:
        body = json.loads(raw)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise Forbidden("The request is not a JSON object.")
    if body.get("model") != endpoint.model:
        raise Forbidden(f"Only the model {endpoint.model} is allowed.")
    if name := next(
        (name for name in REMOTE_FIELDS + STORED_FIELDS if body.get(name) not in (None, False, [])), None
    ):
        raise Forbidden(f"The field {name} is not allowed.")
    _check_tools(body.get("tools"))
    for part in _objects([body.get("system"), body.get("messages"), body.get("input")]):
        _check_tools(part.get("tools"))
        if _is_remote(part):
            raise Forbidden("Content that the provider would fetch is not allowed.")
    passed = {name: value for name, value in body.items() if name in PASSED_FIELDS}
    if ROUTES[route] == "openai-chat" and body.get("stream"):
        passed["stream_options"] = {"include_usage": True}
    return replace(endpoint, api=ROUTES[route]), json.dumps(passed).encode()


def _check_tools(tools: object, depth: int = 0) -> None:
    if tools is None:
        return
    if not isinstance(tools, list) or depth > MAX_NESTING:
        raise Forbidden("The tools are malformed.")
    for tool in tools:
        if not isinstance(tool, dict):
            raise Forbidden("The tools are malformed.")
        local_search = (tool.get("type"), tool.get("execution")) == ("tool_search", "client")
        if tool.get("type") not in CLIENT_TOOLS and not local_search:
            raise Forbidden(f"The provider-side tool {tool['type']} is not allowed.")
        _check_tools(tool.get("tools"), depth + 1)


def _objects(value: object, depth: int = 0) -> Iterator[dict[str, Any]]:
    """The objects in a conversation, except tool schemas and arguments, which are only data."""
    if depth > MAX_NESTING:
        raise Forbidden("The request is nested too deeply.")
    if isinstance(value, dict):
        yield value
        data = ("tools", "input") if value.get("type") == "tool_use" else ("tools",)
        value = [child for name, child in value.items() if name not in data]
    if isinstance(value, list):
        for child in value:
            yield from _objects(child, depth + 1)


def _is_remote(part: dict[str, Any]) -> bool:
    links = (value for name, value in part.items() if name in ("url", "file_data") or name.endswith("_url"))
    fetched = any(isinstance(link, str) and not re.fullmatch(INLINE, link, re.DOTALL) for link in links)
    return fetched or bool(part.get("file_id")) or part.get("type") == "item_reference"
