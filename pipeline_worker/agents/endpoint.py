"""From settings to a model server, a model and the key that belongs to that server."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from pipeline_worker.errors import BadInput
from pipeline_worker.network import proxy_for
from pipeline_worker.settings.agents import AgentSettings, Api

Vendor = Literal["anthropic", "openai"]

URLS: dict[Vendor, str] = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com"}
ALIASES = {"haiku": "claude-haiku-5-5", "sonnet": "claude-sonnet-5-6", "opus": "claude-opus-5-6"}
DEFAULT_MODELS: dict[Vendor, str] = {"anthropic": ALIASES["sonnet"], "openai": "gpt-6.2-sol"}
MODEL_NAMES: dict[Vendor, str] = {
    "anthropic": r"anthropic:|claude-|(sonnet|opus|haiku)$",
    "openai": r"openai:|gpt-\d|o\d|codex-",
}
KEY_SHAPES: dict[Vendor, str] = {"anthropic": r"sk-ant-", "openai": r"sk-(proj-|svcacct-|[A-Za-z0-9]{48}$)"}
PROGRAM_APIS: dict[str, Api] = {"claude": "anthropic", "codex": "openai-responses"}
PASSED_HEADERS = ("accept", "content-type", "user-agent", "anthropic-version", "anthropic-beta")


@dataclass(frozen=True)
class Endpoint:
    api: Api
    url: str
    """What the API's routes are appended to, so it usually ends in /v1."""
    model: str
    key: str = field(default="", repr=False)
    proxy_url: str | None = field(default=None, repr=False)

    @property
    def vendor(self) -> Vendor:
        """Whose API the server speaks."""
        return _vendor_of_api(self.api)

    @property
    def hostname(self) -> str:
        return urlsplit(self.url).hostname or self.url

    @property
    def client_url(self) -> str:
        """The URL as clients take it: Anthropic's add the /v1 themselves."""
        return self.url.removesuffix("/v1") if self.api == "anthropic" else self.url

    def headers(self, offered: Mapping[str, str]) -> dict[str, str]:
        """The harmless ones of a client's headers, and our key."""
        headers = {name: offered[name] for name in PASSED_HEADERS if name in offered}
        if self.key and self.api == "anthropic":
            headers["x-api-key"] = self.key
        elif self.key:
            headers["authorization"] = f"Bearer {self.key}"
        return headers

    def without_key(self, text: str) -> str:
        return text.replace(self.key, "[key]") if self.key else text

    def explain(self, status: int | None, detail: str) -> str:
        """A failed request in words for a comment, which must not give away a private server's address.

        No status means no answer.
        """
        if status in (401, 403):
            # The provider's own words are left out: some quote a part of the key.
            return f"The model server refused the model key (HTTP {status}). Check the agent's API key."
        if status == 407:
            return "The proxy on the way to the model refused its login. Check proxy_url or HTTPS_PROXY."
        detail = " ".join(self.without_key(detail).replace(self.hostname, "…").split())[:300]
        if status is None:
            urls = "its URL, and proxy_url or HTTPS_PROXY," if self.proxy_url else "its URL"
            return f"The model server cannot be reached ({detail}). Check {urls} or try later."
        if status < 400:
            advice = f"gave no usable {self.api} answer. Check the agent's URL and API."
        elif status == 404:
            advice = f"does not know the model {self.model} or this route. Check the agent's model and URL."
        elif status in (402, 429):
            advice = "is limiting our requests. Check the account's quota, or try again later."
        elif status >= 500:
            advice = "is down or overloaded. Try again later."
        else:
            advice = "rejected the request."
        return f"The model server {advice} HTTP {status}: {detail}"


def vendor_of_url(url: str) -> Vendor | None:
    parts = urlsplit(url.lower())
    return next((v for v, own in URLS.items() if f"{parts.scheme}://{parts.netloc}" == own), None)


def vendor_of_model(model: str) -> Vendor | None:
    return _matching(MODEL_NAMES, model.lower())


def vendor_of_key(key: str) -> Vendor | None:
    return _matching(KEY_SHAPES, key)


def intended_vendor(agent: AgentSettings) -> Vendor | None:
    """The vendor that these settings point to, if any."""
    api = PROGRAM_APIS.get(agent.name) or agent.api
    return (
        vendor_of_url(agent.base_url)
        or (_vendor_of_api(api) if api else None)
        or vendor_of_model(agent.model)
        or vendor_of_key(own_key(agent))
    )


def find_endpoint(agent: AgentSettings, vendor_keys: Mapping[Vendor, str]) -> Endpoint | None:
    """None when there is neither a key nor a server. A vendor's variable serves only that vendor's URL."""
    url = agent.base_url or _vendor_url(agent, vendor_keys)
    if url is None:
        return None
    host = vendor_of_url(url)
    key = own_key(agent) or (vendor_keys.get(host, "") if host else "")
    if host and not key:
        return None
    api = PROGRAM_APIS.get(agent.name) or agent.api or _likely_api(url, agent.model)
    if host and {vendor_of_key(key), vendor_of_model(agent.model), _vendor_of_api(api)} - {None, host}:
        raise BadInput(
            f"The {agent.name} agent's key, model and server belong to different vendors, so nothing was "
            f"sent to {URLS[host]}. Set its NAME, MODEL and API_KEY for one vendor."
        )
    model = re.sub(r"^(anthropic|openai):", "", agent.model)
    if host == "anthropic" or agent.name == "claude":
        model = ALIASES.get(model, model)
    if not model and not host and agent.name not in PROGRAM_APIS:
        raise BadInput("Set PIPELINE_WORKER_AGENT__MODEL to the name of a model that the server offers.")
    if (api == "anthropic" or not urlsplit(url).path) and not url.endswith("/v1"):
        url += "/v1"
    proxy_url = agent.proxy_url.get_secret_value() if agent.proxy_url else proxy_for(url)
    return Endpoint(api, url, model or DEFAULT_MODELS[_vendor_of_api(api)], key, proxy_url)


def _vendor_url(agent: AgentSettings, vendor_keys: Mapping[Vendor, str]) -> str | None:
    vendor = intended_vendor(agent)
    if vendor is None and agent.api_key:
        raise BadInput(
            "It is not clear whose API key the agent has. Set PIPELINE_WORKER_AGENT__MODEL to one of "
            "Anthropic's or OpenAI's models, or set PIPELINE_WORKER_AGENT__BASE_URL."
        )
    if vendor is None and not agent.model:
        vendor = next(iter(vendor_keys), None)
    return URLS[vendor] if vendor else None


def _likely_api(url: str, model: str) -> Api:
    if host := vendor_of_url(url):
        return "anthropic" if host == "anthropic" else "openai-responses"
    # By convention the URL of an OpenAI-compatible server ends in /v1, and an Anthropic one's does not.
    if model.startswith("anthropic:") or (vendor_of_model(model) == "anthropic" and not url.endswith("/v1")):
        return "anthropic"
    return "openai-chat"


def _vendor_of_api(api: Api) -> Vendor:
    return "anthropic" if api == "anthropic" else "openai"


def own_key(agent: AgentSettings) -> str:
    return agent.api_key.get_secret_value() if agent.api_key else ""


def _matching(patterns: Mapping[Vendor, str], text: str) -> Vendor | None:
    return next((vendor for vendor, pattern in patterns.items() if re.match(pattern, text)), None)
