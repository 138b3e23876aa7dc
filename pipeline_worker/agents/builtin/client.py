"""A connection to one model through pydantic-ai. Making one imports its provider's library, and no other."""

from collections.abc import Sequence
from contextlib import suppress

import anyio
import httpx2
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import (
    AgentRunError,
    ModelConnectionError,
    ModelContextWindowExceededError,
    ModelHTTPError,
    UserError,
)
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from pipeline_worker.agents.endpoint import Endpoint, vendor_of_url
from pipeline_worker.agents.protocol import TurnFailed
from pipeline_worker.network import private_trust

RETRIES = 2
# The turn's own timeout bounds the wait for an answer: a local model may need minutes.
TIMEOUT = httpx2.Timeout(3600, connect=5)
PLACEHOLDER_KEY = "set-on-each-request"


class ContextFull(TurnFailed):
    """The conversation no longer fits the model."""


class ModelClient:
    def __init__(self, endpoint: Endpoint, transport: httpx2.AsyncBaseTransport | None = None) -> None:
        self.endpoint = endpoint
        trust, proxy = private_trust(), None if transport else endpoint.proxy_url
        proxy_trust = trust if proxy and proxy.startswith("https:") else None
        self._http = httpx2.AsyncClient(
            timeout=TIMEOUT,
            trust_env=False,
            transport=transport,
            verify=trust or True,
            proxy=httpx2.Proxy(proxy, ssl_context=proxy_trust) if proxy else None,
            event_hooks={"request": [self._set_headers]},
        )
        self._model = self._anthropic() if endpoint.api == "anthropic" else self._openai()

    async def close(self) -> None:
        await self._http.aclose()

    async def request(self, messages: Sequence[ModelMessage], offer: ModelRequestParameters) -> ModelResponse:
        try:
            return await model_request(self._model, messages, model_request_parameters=offer)
        except ModelContextWindowExceededError:
            raise ContextFull(
                f"The task does not fit the context window of {self.endpoint.model}. "
                "Set PIPELINE_WORKER_AGENT__MAX_PROMPT_CHARS, or choose a larger model."
            ) from None
        except ModelHTTPError as error:
            said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
            raise TurnFailed(self.endpoint.explain(error.status_code, str(said))) from None
        except ModelConnectionError as error:
            raise TurnFailed(self.endpoint.explain(None, str(error))) from None
        # The libraries do not validate every response, so a malformed one surfaces as any of these.
        except (AgentRunError, UserError, TypeError, AttributeError, ValueError) as error:
            raise TurnFailed(self.endpoint.explain(200, str(error))) from None

    async def _set_headers(self, request: httpx2.Request) -> None:
        """The vendors' libraries add headers from environment variables. None of those may go out."""
        framing = {name: request.headers[name] for name in ("host", "content-length")}
        request.headers = httpx2.Headers(framing | self.endpoint.headers(request.headers))

    def _anthropic(self) -> Model:
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        url = self.endpoint.client_url
        client = AsyncAnthropic(
            api_key=PLACEHOLDER_KEY, base_url=url, http_client=self._http, max_retries=RETRIES
        )
        provider = AnthropicProvider(anthropic_client=client)
        settings = ModelSettings(cache=True)
        return AnthropicModel(self.endpoint.model, provider=provider, settings=settings)

    def _openai(self) -> Model:
        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.profiles.openai import OpenAIModelProfile
        from pydantic_ai.providers.openai import OpenAIProvider

        url = self.endpoint.url
        client = AsyncOpenAI(
            api_key=PLACEHOLDER_KEY, base_url=url, http_client=self._http, max_retries=RETRIES
        )
        provider = OpenAIProvider(openai_client=client)
        # Compatible servers may reject OpenAI's caching options.
        settings = ModelSettings(cache=vendor_of_url(url) == "openai")
        if self.endpoint.api == "openai-responses":
            return OpenAIResponsesModel(self.endpoint.model, provider=provider, settings=settings)
        # OpenAI refuses tools for some models on this API, but a gateway may translate: let the server say.
        profile = OpenAIModelProfile(openai_chat_function_tools_require_reasoning_off=False)
        return OpenAIChatModel(self.endpoint.model, provider=provider, profile=profile, settings=settings)


def rehearse(endpoint: Endpoint) -> None:
    """The libraries build much on their first request. Make it here, in a thread, to no server."""

    async def request() -> None:
        transport = httpx2.MockTransport(lambda _: httpx2.Response(200, json={"output": [], "choices": []}))
        client = ModelClient(endpoint, transport)
        with suppress(TurnFailed):
            await client.request([ModelRequest.user_text_prompt("Hello")], ModelRequestParameters())
        await client.close()

    anyio.run(request)
