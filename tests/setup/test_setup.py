"""From `serve` with nothing configured to a first fix, in Chromium."""

import asyncio
import re
import stat
from contextlib import AsyncExitStack

import aiohttp
import pytest
from playwright.async_api import expect
from ruamel.yaml import YAML

from benchmarks.service import COMMAND, Process, free_port, until
from pipeline_worker.settings.load import load_settings
from pipeline_worker.simulator.forges import simulate
from pipeline_worker.simulator.model import scripted_model
from tests.pages.browser import browser as browser
from tests.world import BUGGY, FIXED, JOBS, PROJECT

expect.set_options(timeout=60_000)


class Newcomer:
    """An operator who has just started `serve`, and a repository that the bot has never heard of."""

    async def start(self, stack, folder, name, browser, variables=None, **options):
        self.folder, self.url = folder, f"http://127.0.0.1:{free_port()}"
        self.forge = await stack.enter_async_context(simulate(name, folder, **options))
        self.model = await stack.enter_async_context(scripted_model())
        self.repo = await self.forge.create_repository("acme/shop", PROJECT, JOBS)
        self.author = self.forge.add_user("author")
        self.repo.grant(self.author, "write")
        variables = {
            "PIPELINE_WORKER_SANDBOX__SETUP_HOSTS": "[]",
            "PORT": self.url.split(":")[2],
            **(variables or {}),
        }
        self.serve = await Process.start(folder, variables, "serve", ready="/enter?code=")
        stack.push_async_callback(self.serve.end)
        self.link = re.search(r"http\S+/enter\S+", self.serve.log.read_text())[0]
        self.page = await browser.page()
        await self.page.goto(self.link)

    async def answer(self, button, **fields):
        form = self.page.locator(
            "form", has=self.page.get_by_role("button", name=button, include_hidden=True)
        )
        await form.evaluate("form => form.closest('details')?.setAttribute('open', '')")
        for name, value in fields.items():
            await form.locator(f"[name={name}]").fill(value)
        await form.get_by_role("button", name=button).click(timeout=60_000)

    async def give_model(self):
        given = {name.rpartition("__")[2].lower(): value for name, value in self.model.environment().items()}
        await self.answer(
            "Save the model", **{name: given[name] for name in ("api_key", "model", "base_url")}
        )
        await expect(self.page.get_by_text("All set.")).to_be_visible()

    async def see_a_fix(self):
        answer = {"summary": "add the numbers", "explanation": "It subtracted."}
        self.model.will(when="CI has failed", write={"total.sh": FIXED}, answer=answer)
        change = await self.repo.open_change(self.author, "feature", {"total.sh": BUGGY})
        red = change.head
        await until(lambda: change.head != red)

    async def download(self, name):
        async with self.page.expect_download() as download:
            await self.page.get_by_role("button", name=name).click()
        await (await download.value).save_as(self.folder / name)
        return self.folder / name

    @property
    def config(self):
        return self.folder / "home/.config/pipeline-worker/config.yml"


@pytest.fixture
async def arrive(tmp_path, browser):
    async with AsyncExitStack() as stack:

        async def arrive(forge, variables=None, **options):
            await (newcomer := Newcomer()).start(stack, tmp_path, forge, browser, variables, **options)
            return newcomer

        yield arrive


async def test_the_page_creates_and_installs_a_github_app_and_exports_its_secrets(arrive):
    you = await arrive("github")
    you.repo.installed = False
    await you.answer("Save the address", public_url=you.url)
    await you.answer("Create the GitHub App", organisation="acme", url=you.forge.url)
    await you.page.get_by_role("button", name="Continue to GitHub").click()
    await you.page.get_by_role("link", name="Create GitHub App for acme").click(timeout=60_000)
    await you.page.get_by_role("link", name="Install it").click()
    await you.page.get_by_role("link", name="Install", exact=True).click()
    await you.give_model()

    await you.see_a_fix()

    assert "workflows" not in you.forge.manifest["default_permissions"]
    assert stat.S_IMODE(you.config.stat().st_mode) == 0o600
    assert you.forge.webhook_secret not in await you.page.content() + you.serve.log.read_text()
    web, worker = [
        load_settings(await you.download(name), environment={}) for name in ("web.env", "worker.env")
    ]
    saved = load_settings(environment={"XDG_CONFIG_HOME": str(you.config.parents[1])})
    assert (worker.github, worker.agent, web.dashboard) == (saved.github, saved.agent, saved.dashboard)
    assert (web.github.webhook_secret, web.github.private_key, web.agent.api_key) == (
        saved.github.webhook_secret,
        None,
        None,
    )
    secrets = list(YAML().load_all(await you.download("secrets.yml")))
    assert ["PRIVATE KEY" in str(secret["stringData"]) for secret in secrets] == [False, True]

    await you.page.get_by_role("link", name="Check everything").click()
    await you.page.get_by_role("button", name="Run the checks").click(timeout=60_000)
    await expect(
        you.page.get_by_text("The App has the permissions and events that it needs.")
    ).to_be_visible()
    await expect(you.page.locator(".failure")).to_have_count(0)


async def test_the_page_connects_gitlab_and_adds_its_hooks(arrive):
    you = await arrive("gitlab")
    you.repo.grant(you.forge.bot, "maintain")
    await you.answer("Save the address", public_url=you.url)
    for token, group, complaint in (
        ("glpat-wrong", "acme", "401"),
        (you.forge.bot_token(), "acne", "No project"),
    ):
        await you.answer("Connect GitLab", token=token, repositories=group, url=you.forge.url)
        await expect(you.page.get_by_role("alert")).to_contain_text(complaint)
    assert "glpat" not in await you.page.content() + you.config.read_text()

    await you.answer("Connect GitLab", token=you.forge.bot_token(), repositories="acme")
    await you.give_model()
    await until(lambda: you.forge.hooks)

    await you.see_a_fix()
    environment = {"HOME": str(you.folder / "home"), "PATH": "/usr/bin:/bin"}
    doctor = await asyncio.create_subprocess_exec(
        COMMAND, "doctor", env=environment, stdout=asyncio.subprocess.PIPE
    )
    report = (await doctor.communicate())[0].decode()
    assert doctor.returncode == 0, report
    assert "ok    acme/shop: Its hook is on" in report


@pytest.mark.parametrize(("forge", "button"), [("github", "Poll GitHub"), ("gitlab", "Poll GitLab")])
async def test_with_no_public_address_the_page_sets_up_polling(arrive, forge, button):
    fixed = {"PIPELINE_WORKER_POLL__SECONDS": "0.3", "PIPELINE_WORKER_PUBLIC_URL": ""}
    you = await arrive(forge, fixed, personal_token=True)

    await you.answer(button, token=you.forge.bot_token(), repositories=you.repo.url, url=you.forge.url)
    await you.give_model()

    await you.see_a_fix()


async def test_the_link_works_once_and_the_environment_is_not_silently_overruled(arrive):
    fixed = {"AGENT__BASE_URL": "http://127.0.0.1:9/v1", "PUBLIC_URL": "https://localhost:9"}  # not up yet
    you = await arrive("gitlab", {f"PIPELINE_WORKER_{name}": value for name, value in fixed.items()})

    await you.answer("Save the model", api_key="sk-other", model="any", base_url=f"{you.model.url}/v1")

    await expect(you.page.get_by_role("alert")).to_contain_text("PIPELINE_WORKER_AGENT__BASE_URL is set")
    assert not you.config.exists()
    async with aiohttp.ClientSession() as stranger:
        async with stranger.get(you.link) as again:
            assert again.status == 401
        async with stranger.post(f"{you.url}/setup/export", data={"file": "worker.env"}) as export:
            assert export.url.path == "/signin"
