"""Visiting the pages, with a browser and without."""

import html
import re

import pytest
from playwright.async_api import expect

from bot.web.access.sessions import csrf_for
from pipeline_worker.store.runs import RunQuery

expect.set_options(timeout=30_000)

one_forge = pytest.mark.parametrize("world", ["gitlab"], indirect=True)


async def signed_in(browser, site, user, path="/runs", **options):
    """By way of the sign-in page and the forge's own."""
    page = await browser.page(**options)
    await page.goto(site.url + path)
    await page.get_by_role("link", name="Sign in with").click()
    await page.get_by_role("link", name=user.login, exact=True).click()
    await page.wait_for_url(site.url + path)
    return page


async def fetch(visitor, path):
    async with visitor.http.get(visitor.url + path) as response:
        return response.status, await response.text()


async def read(visitor, path):
    """The words of a page's main part."""
    status, body = await fetch(visitor, path)
    assert status == 200, body
    return words(body)


async def submit(visitor, path, **fields):
    data = {"csrf": csrf_for(visitor.cookie), **fields}
    async with visitor.http.post(visitor.url + path, data=data) as response:
        return response.status, words(await response.text())


def words(body):
    return " ".join(
        html.unescape(re.sub(r"<[^>]*>", "", body[body.index("<main") : body.index("</main>")])).split()
    )


async def newest(world):
    return (await world.services.runs.list(RunQuery())).views[0]
