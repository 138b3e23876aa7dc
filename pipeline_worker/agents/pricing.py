"""What a model response cost, and the count of one turn."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from pipeline_worker.agents.endpoint import Endpoint
from pipeline_worker.agents.protocol import Meter, TurnFailed, TurnLog, Usage

CHARS_PER_TOKEN = 4


def price(endpoint: Endpoint, counts: object) -> Usage:
    """`counts` has the attributes that genai-prices reads. Its input tokens include the cached ones."""
    import genai_prices

    tokens = genai_prices.Usage.from_raw(counts)
    sent, received = int(tokens.input_tokens or 0), int(tokens.output_tokens or 0)
    # A gateway that the price list does not know is taken to charge what the vendor does.
    for url, vendor in ((endpoint.url, None), (None, endpoint.vendor)):
        with suppress(LookupError, ValueError):
            cost = genai_prices.calc_price(tokens, endpoint.model, provider_api_url=url, provider_id=vendor)  # type: ignore[call-overload]
            return Usage(sent, received, float(cost.total_price))
    return Usage(sent, received, unpriced_tokens=sent + received)


def price_report(endpoint: Endpoint, report: Mapping[str, object]) -> Usage | None:
    """From the `usage` object of a raw response. None if it holds no counts."""
    import genai_prices

    flavor = {"anthropic": "default", "openai-chat": "chat", "openai-responses": "responses"}[endpoint.api]
    try:
        found = genai_prices.extract_usage({"usage": report}, provider_id=endpoint.vendor, api_flavor=flavor)
    except ValueError:
        return None
    return price(endpoint, found.usage)


def estimate(endpoint: Endpoint, sent_chars: int, received_chars: int) -> Usage:
    """For a response that reports nothing, which must still count against the budget."""
    import genai_prices

    sent, received = sent_chars // CHARS_PER_TOKEN, received_chars // CHARS_PER_TOKEN
    return price(endpoint, genai_prices.Usage(input_tokens=sent, output_tokens=received))


def load_prices(endpoint: Endpoint) -> None:
    """The first look-up is slow. Call this from a thread beforehand."""
    estimate(endpoint, 0, 0)


class Tally:
    """One turn's meter: it passes everything on, keeps the sum and bounds the number of requests."""

    def __init__(self, meter: Meter, max_requests: int, log: TurnLog) -> None:
        self._meter = meter
        self._max_requests = max_requests
        self.requests_left = max_requests
        self._log = log

    async def admit(self) -> None:
        if self.requests_left <= 0:
            raise TurnFailed(
                f"The agent made {self._max_requests} model requests without finishing. "
                "Give it a smaller task, or raise PIPELINE_WORKER_AGENT__MAX_REQUESTS."
            )
        self.requests_left -= 1
        await self._meter.admit()

    async def charge(self, usage: Usage) -> None:
        self._log.usage += usage
        await asyncio.shield(self._meter.charge(usage))
