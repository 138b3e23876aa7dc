"""The pages in Chromium. A console error, which a breach of the content policy is, fails any of these."""

import asyncio

from playwright.async_api import expect

from tests.ci.test_gates import held
from tests.pages.reading import newest, one_forge, signed_in
from tests.stages.scripts import REQUEST, start, will, will_do
from tests.world import BUGGY, FIXED

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"
PAGES = (
    "runs",
    "pipelines",
    "pipelines/new",
    "approvals",
    "events",
    "audit",
    "insights",
    "repositories",
    "tokens",
)


async def test_a_person_signs_in_and_watches_a_run_from_its_replay_to_its_end(world, site, browser):
    world.will_repair(hold=(thinking := asyncio.Event()))
    change = await world.open_change({"total.sh": BUGGY}, title="Subtract", settle=False)
    await world.model.turn_started()
    page = await signed_in(browser, site, world.maintainer, f"/runs/{(await newest(world)).id}")
    trace, main = page.locator("#trace"), page.locator("main")
    await expect(trace).to_contain_text("CI failed in test")
    await expect(trace).to_contain_text("repair.agent working…")
    await expect(page.locator("#live")).to_be_visible()
    await page.evaluate("window.neverReloaded = true")

    thinking.set()

    await expect(trace).to_contain_text("CI passes.")
    await expect(page.locator("h1")).to_have_text("Subtract done")
    await expect(page.locator("#live")).to_be_hidden()
    await expect(trace.get_by_text("CI failed in test")).to_have_count(1)
    await expect(main).to_contain_text("FAIL: test_total")
    await expect(page.locator(".diff .added")).to_have_text("+" + FIXED.splitlines()[1])
    await page.locator("#turn-1 summary").click()
    await expect(page.locator(".transcript")).to_contain_text("CI has failed")
    assert await page.evaluate("window.neverReloaded")
    link = await main.get_by_role("link", name="acme/shop").get_attribute("href")
    assert link == world.services.forges.open(world.repo.model).url_of(change.number)

    await page.get_by_role("button", name="Sign out").click()
    await page.goto(f"{site.url}/runs")
    await expect(page.locator("h1")).to_have_text("Sign in")


@one_forge
async def test_a_writer_starts_work_sends_a_stage_back_and_approves_it(world, site, browser):
    will_do(world.model, ["plan", "plan", "test"])
    page = await signed_in(browser, site, world.maintainer, "/pipelines")
    main = page.locator("main")
    await expect(main).to_contain_text("Nothing is being carried through yet")
    await page.get_by_role("link", name="Start work").click()
    await page.get_by_label("What needs doing").fill(REQUEST)
    await page.get_by_role("button", name="Start", exact=True).click()
    await expect(page.locator(".gate")).to_contain_text("My plan report.")
    assert REQUEST in world.model.turns[0].system
    second = await page.context.new_page()

    await second.goto(f"{site.url}/approvals")
    await expect(second.locator("article h2")).to_have_text("plan: Add a `double` function")
    await second.get_by_label("Reason").fill("Smaller steps.")
    await second.get_by_role("button", name="Deny").click()
    await expect(second.get_by_role("status")).to_contain_text("Denied “plan: ")
    await second.close()

    await expect(page.get_by_role("alert")).to_contain_text("no longer waiting")
    await expect(page.get_by_role("button", name="Approve")).to_be_disabled()
    await page.get_by_role("link", name="See what is now.").click()
    await expect(main).to_contain_text("Sent back: Smaller steps.")
    await page.get_by_role("button", name="Approve").click()
    await expect(page.locator(".gate .diff")).to_contain_text("+++ b/tests/double.sh")
    await page.goto(f"{site.url}/pipelines")
    await expect(page.locator("article .badge")).to_have_text("blocked")
    later = [f"{name} not started" for name in ("implement", "review", "verify", "remember", "improve")]
    stages = ["plan done in 1 step attempt 2", "test waiting for you", *later]
    await expect(page.locator(".stages li")).to_have_text(stages)


async def test_a_user_who_may_not_read_a_repository_finds_no_trace_of_it(world, site, browser):
    await held(world)
    id = (await newest(world)).id
    other = await world.forge.create_repository("acme/docs")
    other.grant(world.outsider, "write")

    page = await signed_in(browser, site, world.outsider)

    for path in PAGES:
        response = await page.goto(f"{site.url}/{path}")
        assert response.status == 200
        seen = await page.content()
        assert not any(secret in seen for secret in ("acme/shop", id, "$0.01")), path
    named = ("runs", "events", "audit", "insights", "repositories/memory", "repositories/configuration")
    hidden = [f"runs/{id}{more}" for more in ("", "/trace", "/turns/1")]
    for path in [*hidden, *(f"{name}?repository=acme/shop" for name in named)]:
        assert (await page.goto(f"{site.url}/{path}")).status == 404, path
    await expect(page.locator("h1")).to_have_text("Nothing here")


@one_forge
async def test_hostile_text_stays_text_and_every_page_fits_a_phone(world, site, browser):
    await world.project(path="acme/site", jobs={HOSTILE: lambda: (1, f"Error: {HOSTILE}\n")})
    world.will_repair({"a.html": f"{HOSTILE}\n"}, answer={"explanation": HOSTILE}, times=None)
    await world.open_change(title=HOSTILE + "w" * 100)
    repair = await newest(world)
    links = "[a](javascript:alert(3)) ![b](/static/icon.svg) [c](/signout)"
    will(world.model, "plan", report=f"{HOSTILE} {links}\n\n| a | b |\n|:-:|--:|\n| 1 | 2 |")
    await start(world, HOSTILE)
    pipeline = await newest(world)
    page = await signed_in(browser, site, world.maintainer, viewport={"width": 390, "height": 800})
    showing = ["runs", "pipelines", "approvals", "audit", f"runs/{repair.id}", f"runs/{repair.id}/turns/1"]
    showing += [f"pipelines/{pipeline.id}"]

    for path in dict.fromkeys([*PAGES, "repositories/configuration?repository=acme/site", *showing]):
        assert (await page.goto(f"{site.url}/{path}")).status == 200
        assert path not in showing or HOSTILE in await page.inner_text("main"), path
        assert await page.locator("main :is(img, script, [style], .prose a)").count() == 0, path
        assert await page.evaluate("document.documentElement.scrollWidth") == 390, path
    await expect(page.locator(".gate .prose")).to_contain_text(links)


@one_forge
async def test_the_keyboard_reaches_pages_and_runs_and_the_theme_is_kept(world, site, browser):
    await held(world)
    page = await signed_in(browser, site, world.maintainer, "/events")

    await page.keyboard.press("?")
    await expect(page.get_by_role("dialog")).to_contain_text("Go to Approvals")
    await page.keyboard.press("Escape")
    await page.get_by_role("button", name="Theme").click()
    await page.keyboard.type("gr")
    await page.wait_for_url("**/runs")
    await expect(page.locator("html")).to_have_css("color-scheme", "dark")
    await page.keyboard.press("j")
    await page.keyboard.press("Enter")

    await expect(page.locator(".gate")).to_contain_text("My guard has held this patch")
