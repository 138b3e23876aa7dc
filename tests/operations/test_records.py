"""What an operator can see afterwards: metrics, events, the audit trail and exports. And what is deleted."""

import asyncio
import json
import re
import sys

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from bot.cli.activity import _lines as activity_lines
from pipeline_worker.model import Repo
from pipeline_worker.settings.limits import Retention
from pipeline_worker.store.lane import Subject
from pipeline_worker.store.records import storing_for
from pipeline_worker.store.retention import erase_repository, prune
from pipeline_worker.store.runs import RunQuery, RunView
from tests.marks import on_github
from tests.world import BUGGY
from workers.upkeep.chores import clear_removed
from workers.upkeep.enrolment import REMOVED


async def export(world, *arguments):
    command = [sys.executable, "-Pc", "from bot.cli import main; main()", "export", *arguments]
    environment = {"HOME": str(world.folder), "PIPELINE_WORKER_REDIS_URL": world.redis_url}
    process = await asyncio.create_subprocess_exec(*command, env=environment, stdout=asyncio.subprocess.PIPE)
    output, _ = await process.communicate()
    assert process.returncode == 0
    return [json.loads(line) for line in output.splitlines()]


async def scrape(world, **headers):
    async with aiohttp.request("GET", f"{world.url}/metrics", headers=headers) as response:
        if response.status != 200:
            return response.status
        families = text_string_to_metric_families(await response.text())
        return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


async def test_a_fix_shows_in_metrics_events_the_audit_trail_and_the_export(world):
    world.will_repair()
    change = await world.open_change({"total.sh": BUGGY})
    await world.say(change, "stop")

    metrics = await scrape(world)
    assert metrics["pipeline_worker_runs_total", "done", "fix-ci"] == 1
    assert metrics["pipeline_worker_run_duration_seconds_count", "fix-ci"] == 1
    assert metrics["pipeline_worker_tokens_total", "fix-ci"] > 0
    assert metrics["pipeline_worker_queue_depth", "routing"] == 0
    assert metrics["pipeline_worker_workers",] == 1
    assert await scrape(world, **{"X-Forwarded-For": "203.0.113.7"}) == 401

    runs, events, audit = await asyncio.gather(*(export(world, what) for what in ("runs", "events", "audit")))
    [run] = runs
    assert (run["workflow"], run["state"], run["title"]) == ("fix-ci", "done", change.title)
    assert any(run["id"] in event["runs"] and "`fix-ci`" in event["outcome"] for event in events)
    assert any(event["outcome"].startswith("Ignored, as ") for event in events)
    assert ("command", "maintainer", "stop") in [(one["kind"], one["by"], one["text"]) for one in audit]
    written = [one["text"].split()[0] for one in audit if (one["kind"], one["run"]) == ("write", run["id"])]
    assert {"push", "post"} <= set(written)

    activity = "\n".join(await activity_lines(world.services, "*", shadow=False, last=100))
    assert f"acme/shop {'!' if world.forge.name == 'gitlab' else '#'}{change.number}  Pushed" in activity
    assert activity.count("Started `fix-ci`") == 1
    assert (set(re.findall(r"\[run (\w+)\]", activity)), "](" in activity) == ({run["id"]}, False)


async def test_old_runs_are_pruned_with_their_transcripts(world):
    world.will_repair()
    await world.open_change({"total.sh": BUGGY})
    services = world.services
    [view] = (await services.runs.list(RunQuery())).views

    await prune(services, Retention(), world.now() + 29 * 86400)
    assert await services.turns.taken(view.id)
    await prune(services, Retention(), world.now() + 31 * 86400)

    assert (await services.runs.get(view.id), await services.turns.taken(view.id)) == (None, [])


async def test_erasing_a_repository_stops_its_work_and_leaves_nothing_of_it(world):
    await world.fix_waiting_for_ci()
    world.will_repair(hold=asyncio.Event())
    world.repo.ci.paused = False
    await world.settle()
    await world.open_change({"total.sh": BUGGY}, branch="second", settle=False)
    await world.until(lambda: len(world.model.turns) == 2)

    await erase_repository(world.services, world.repo.model, grace=3)
    await world.settle()

    kinds = {key.decode().split(":")[1] for key in await world.services.redis.keys("pw:*")}
    assert not kinds & {"run", "runs", "blob", "turns", "lane", "fact", "journal"}
    assert not await world.services.redis.keys(f"*{world.repo.model.key}*")


@on_github
async def test_erasing_takes_the_patches_of_pruned_runs_and_spares_what_another_repository_needs(world):
    world.will_repair()
    await world.open_change({"total.sh": BUGGY})
    services, shop, upstream = world.services, world.repo.model, Repo("github", 999, "acme/upstream")
    await prune(services, Retention(), world.now() + 31 * 86400)
    for repo in (shop, upstream):
        with storing_for(repo):
            shared = await services.records.put_blob(b"the same patch")
    from_the_fork = Subject(upstream, "offer", shop.id, 5)
    await services.runs.show(RunView("a", "review", from_the_fork, "parked", "", "", "", "", 1, 1, None))
    await services.redis.hset(f"pw:lane:{from_the_fork.lane}", "state", "{}")

    await erase_repository(services, shop, grace=0)

    assert await services.redis.keys("pw:blob:*") == [f"pw:blob:1:{shared}".encode()]
    assert await services.redis.keys(f"*{shop.key}*") == [f"pw:lane:{from_the_fork.lane}".encode()]
    assert [await trail.repo_keys() for trail in services.trails] == [[], [], []]


@on_github
async def test_every_key_expires_or_is_known_to_be_bounded(world):
    world.will_repair()
    await world.open_change({"total.sh": BUGGY})
    services = world.services

    await prune(services, Retention(), world.now() + 400 * 86400)

    lasting = [key.decode() for key in await services.redis.keys() if await services.redis.ttl(key) == -1]
    assert {key.split(":")[1] for key in lasting} <= {"repositories", "workflows", "totals"}
    assert [await trail.repo_keys() for trail in services.trails] == [[], [], []]


@on_github
async def test_a_repository_that_is_back_keeps_its_clone_however_it_was_registered(world):
    world.will_repair()
    await world.open_change({"total.sh": BUGGY})
    services, shop = world.services, world.repo.model
    await services.git.settle()
    await services.shelf.assign([REMOVED], shop.key, world.now(), 60)

    await clear_removed(services)

    assert services.git.of(shop.key).folder.exists()
