"""The /mcp endpoint. The SDK takes most of a second and 25 MB to import, so it waits for its first use."""

import asyncio
import importlib
from typing import TYPE_CHECKING

from aiohttp import web

from bot.web.access.guard import viewer_of
from bot.web.site import Site

if TYPE_CHECKING:
    from bot.web.tools import Tools


class McpEndpoint:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._tools: Tools | None = None
        self._loading = asyncio.Lock()

    async def handle(self, request: web.Request) -> web.Response:
        async with self._loading:
            if self._tools is None:
                module = await asyncio.to_thread(importlib.import_module, "bot.web.tools")
                self._tools = module.Tools(self._site)
        return await self._tools.answer(request, viewer_of(request))

    async def aclose(self) -> None:
        if self._tools:
            await self._tools.aclose()
