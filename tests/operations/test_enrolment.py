"""Installing and removing the App, GitLab's hooks, and `doctor`."""

import asyncio

from pipeline_worker.simulator.github.admin import set_installed
from pipeline_worker.store.runs import RunQuery
from tests.marks import on_github, on_gitlab
from tests.web.deliveries import SIGNING_TOKEN
from tests.world import BUGGY
from workers.upkeep.chores import clear_removed
from workers.upkeep.doctor import examine
from workers.upkeep.enrolment import enrol


async def registered(world):
    return [repo.path for repo in await world.services.runs.repositories()]


async def complaints(world):
    found = await examine(world.services)
    return "\n".join(f"{one.state} {one.about}: {one.text}" for one in found if one.state != "ok")


@on_github
async def test_installing_registers_and_warms_and_removing_stops_and_deletes(world):
    other, shop = await world.project(path="acme/other"), await world.project(installed=False)
    cache = world.services.git.of(shop.model.key).folder

    set_installed(world.forge, shop, True)
    await world.settle()
    assert await registered(world) == ["acme/other", "acme/shop"]
    assert list(cache.glob("objects/pack/*.pack")) or list(cache.glob("objects/??"))

    world.will_repair(hold=asyncio.Event())
    change = await world.open_change({"total.sh": BUGGY}, settle=False)
    await world.model.turn_started()
    set_installed(world.forge, shop, False)
    await world.settle()
    await clear_removed(world.services)

    assert await registered(world) == [other.path]
    assert (await world.services.runs.list(RunQuery())).views == []
    assert not await world.services.redis.keys(f"*{shop.model.key}*")
    assert not cache.exists()
    assert world.bot_comments(change) == []


@on_github
async def test_a_replayed_removal_deletes_nothing_once_the_app_is_back(world):
    shop = await world.project()
    for installed in (False, True):
        set_installed(world.forge, shop, installed)
        await world.settle()
    world.will_repair()
    await world.open_change({"total.sh": BUGGY})
    removal = next(one for one in world.forge.deliveries if one.payload.get("action") == "deleted")

    removal.guid = "another"
    await world.forge.redeliver(removal)
    await world.settle()

    assert len((await world.services.runs.list(RunQuery())).views) == 1


@on_gitlab
async def test_hooks_follow_the_patterns_as_projects_appear_and_settings_change(world):
    world.forge.send_webhooks_to(None)
    await world.restart(public_url=world.url, gitlab__enrol='["acme"]')
    lowly = await world.project(path="acme/lowly")
    for path in ("elsewhere/site", "acme/team/shop"):
        (await world.project(path=path)).grant(world.forge.bot, "maintain")

    for _ in range(2):
        await enrol(world.services, "gitlab")

    assert [hook.project for hook in world.forge.hooks] == [world.repo.id]
    assert len([one for one in world.forge.requests if one.action == "hook"]) == 1
    assert f"failure {lowly.path}: I may not keep its hook. Give our account the Maint" in await complaints(
        world
    )
    change = await world.open_change()
    await world.say(change, "help")
    assert world.bot_comments(change)
    assert world.repo.path not in await complaints(world)

    await world.restart(public_url="https://moved.example.com")
    await enrol(world.services, "gitlab")
    assert [hook.settings["url"] for hook in world.forge.hooks] == [
        "https://moved.example.com/webhooks/gitlab"
    ]

    await world.restart(gitlab__enrol='["nobody"]')
    await enrol(world.services, "gitlab")
    assert world.forge.hooks == []


@on_gitlab
async def test_doctor_finds_a_hook_that_gitlab_has_disabled(world):
    await world.restart(public_url=world.url, gitlab__enrol='["acme/*"]', gitlab__webhook_secret="another")
    (await world.project()).grant(world.forge.bot, "maintain")
    await enrol(world.services, "gitlab")

    await world.open_change()

    assert "failure acme/shop: GitLab has disabled its hook" in await complaints(world)

    await world.restart(gitlab__signing_token=SIGNING_TOKEN)
    assert "failure acme/shop: Its hook signs nothing" in await complaints(world)


@on_github
async def test_doctor_finds_a_missing_permission_and_webhooks_that_do_not_arrive(world):
    await world.open_change()
    assert "GitHub" not in await complaints(world)

    world.forge.permissions["contents"] = "read"
    world.forge.webhook_secret = "another"
    await world.open_change(branch="second")

    found = await complaints(world)
    assert "failure GitHub: The App lacks the permission `contents: write`" in found
    assert "The latest was not delivered (Invalid HTTP Response: 401)" in found


async def test_doctor_names_a_bad_settings_file_a_refused_model_key_and_a_wrong_token(world):
    await world.project(
        {".pipeline-worker/workflows/tidy.yml": "name: tidy\nstep: []\n"}, config="reveiw: {}\n"
    )
    await world.restart(agent__base_url=f"{world.url}/api/v1/runs")  # which refuses any model key

    found = await complaints(world)
    assert "failure acme/shop: .pipeline-worker.yml:2" in found
    assert "failure acme/shop: .pipeline-worker/workflows/tidy.yml:2" in found
    assert "refused the model key" in found

    await world.restart(**{"gitlab__token" if world.forge.name == "gitlab" else "github__app_id": "1"})
    assert "401" in await complaints(world)
