"""A real Chromium that reaches nothing but loopback, and whose console errors fail the test."""

from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--disable-quic",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


class Browser:
    def __init__(self, chromium):
        self._chromium = chromium
        self.errors = []

    async def page(self, **options):
        """A tab with cookies of its own. `options` are those of Playwright's `new_context`."""
        page = await (await self._chromium.new_context(**options)).new_page()
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self._hear)
        return page

    def _hear(self, message):
        # Chromium also logs a page's own error status, which a story may well expect.
        refused = "responded with a status of" in message.text and "/static/" not in message.location["url"]
        if message.type == "error" and not refused:
            self.errors.append(message.text)


@asynccontextmanager
async def open_browser(program):
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(executable_path=program, args=QUIET)
        try:
            yield Browser(chromium)
        finally:
            await chromium.close()


@pytest.fixture
async def browser(need):
    """`page = await browser.page()`. Import it into a conftest.py."""
    async with open_browser(need("chromium")) as browser:
        yield browser
    assert browser.errors == []
