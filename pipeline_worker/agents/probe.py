"""Asking a model server whether it takes our key, at no cost."""

import aiohttp

from pipeline_worker.agents.endpoint import Endpoint
from pipeline_worker.network import private_trust

SECONDS = 10


async def why_unreachable(endpoint: Endpoint) -> str:
    """Empty if it answers. Not every server lists its models, so only a refusal of the key counts."""
    headers = endpoint.headers({"anthropic-version": "2023-06-01"} if endpoint.api == "anthropic" else {})
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=SECONDS)) as session,
            session.get(
                f"{endpoint.url}/models",
                headers=headers,
                proxy=endpoint.proxy_url,
                ssl=private_trust() or True,
                allow_redirects=False,
            ) as response,
        ):
            # A key that may only call a model gets a 403 here.
            return endpoint.explain(response.status, "") if response.status in (401, 407) else ""
    except (aiohttp.ClientError, TimeoutError) as error:
        return endpoint.explain(None, type(error).__name__)
