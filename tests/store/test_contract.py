"""What Redis and SQLite must do alike."""

import asyncio
import random
import time

import pytest
from msgspec import json

from pipeline_worker.engine.run import Output, Run
from pipeline_worker.engine.workflow import Step, Workflow
from pipeline_worker.model import Repo, Value
from pipeline_worker.standing import Offer, Status, Title
from pipeline_worker.store.lane import Lane, Signal, Subject
from pipeline_worker.store.lanes import LeaseLost
from pipeline_worker.store.parts import LARGE_BYTES, Parts
from pipeline_worker.store.runs import RunQuery, RunView
from pipeline_worker.store.tallies import Tally
from tests.world import until

SHOP, OTHER = Repo("github", 1, "acme/shop"), Repo("github", 12, "acme/other")
SUBJECT = Subject(SHOP, "feature", 1, 7)


class Count(Value):
    n: int


def a_run(id, at=1.0, repo=SHOP, workflow="review", state="running", outputs=()):
    inputs = map(Output.of, (Subject(repo, "feature", repo.id, 7), *outputs))
    run = Run.start(id, Workflow(workflow, (Step("only", {}),)), inputs, at)
    run.state = state
    return run


async def test_what_is_put_can_be_read_until_it_expires_or_is_deleted(storage, clock):
    shelf = storage.shelf
    for key, seconds in (("brief", 0.001), ("lasting", None), ("deleted", 60)):
        await shelf.put(key, b"\xff\0", seconds)
    await shelf.delete("deleted", "never there")
    clock[0] += 1

    async def expired():
        return await shelf.get("brief") is None

    await until(expired)
    assert [await shelf.get("lasting"), await shelf.get("deleted")] == [b"\xff\0", None]


async def test_revisions_made_at_once_all_count(storage):
    def plus(n):
        return storage.records.revise(SHOP, "sum", Count, lambda old: Count((old.n if old else 0) + n))

    await asyncio.gather(*(plus(2**power) for power in range(10)))

    assert await storage.records.recall(SHOP, "sum", Count) == Count(1023)


async def test_a_list_keeps_its_newest_entries_and_is_read_in_pages(storage):
    await storage.shelf.append({"short": 2, "long": 9}, [b"1", b"2", b"3"], 60)
    await storage.shelf.append({"short": 2, "long": 9}, b"4", 60)

    assert await storage.shelf.entries("short") == [b"3", b"4"]
    pages = [await storage.shelf.entries("long", 3, skip) for skip in (0, 3, 6)]
    assert pages == [[b"2", b"3", b"4"], [b"1"], []]


async def test_erasing_one_repository_leaves_another_whose_id_begins_the_same(storage):
    for repo in (SHOP, OTHER):
        await storage.records.remember(repo, "sum", Count(1), None)
        await storage.tallies.add(repo, {"fixed": 1})

    await storage.shelf.erase(SHOP.key)

    assert [await storage.records.recall(repo, "sum", Count) for repo in (SHOP, OTHER)] == [None, Count(1)]
    assert list((await storage.tallies.by_day([SHOP.key, OTHER.key], 2)).values()) == [{}, {"fixed": 1}]


async def test_one_holder_at_a_time_has_a_lane_and_the_next_finds_what_it_saved(storage):
    lanes = storage.lanes
    await lanes.send([Signal("moved", SUBJECT, 1)])
    first = await lanes.acquire(SUBJECT.lane)
    assert await lanes.acquire(SUBJECT.lane) is None

    first.handled(first.inbox[0])
    first.lane.keep(Count(3))
    await first.save()
    await first.release(0, in_mid_step=True)

    second = await lanes.acquire(SUBJECT.lane)
    assert (second.lane.note(Count), second.inbox) == (Count(3), [])
    assert (first.cut_short, second.cut_short, second.crashed) == (False, True, False)
    with pytest.raises(LeaseLost):
        await first.save()


async def test_a_signal_that_arrives_while_its_elder_is_handled_is_not_lost(storage):
    await storage.lanes.send([Signal("moved", SUBJECT, 1)])
    lease = await storage.lanes.acquire(SUBJECT.lane)
    lease.handled(lease.inbox[0])

    await storage.lanes.send([Signal("moved", SUBJECT, 2)])
    await lease.save()

    assert [one.at for one in lease.inbox] == [2]


async def test_a_follower_is_woken_once_and_only_if_something_waits_there(storage):
    lanes, waiting, empty = (
        storage.lanes,
        Subject(SHOP, "main", 1, issue=3),
        Subject(SHOP, "main", 1, issue=4),
    )
    await lanes.send([Signal("moved", waiting, 1)])
    for follower in (waiting, empty):
        await lanes.follow(follower, SUBJECT)

    await lanes.wake_followers(Subject(SHOP, "", 1, 7))

    assert [one.kind for one in (await lanes.acquire(waiting.lane)).inbox] == ["moved", "wake"]
    assert await lanes.acquire(empty.lane) is None


async def test_a_run_is_found_while_it_lives_and_after_it_ends_and_is_counted_once(storage):
    run = a_run("a1", outputs=[Title("Add totals\nand more", "maintainer"), Tally("fixed"), Tally("fixed")])
    await storage.lanes.send([Signal("moved", SUBJECT, 1)])
    lease = await storage.lanes.acquire(SUBJECT.lane)
    lease.lane.runs.append(run)
    await lease.save()
    await storage.runs.show(early := RunView.of(run))
    assert (await storage.runs.get("a1")).state == "running"

    run.stop("Asked to.", 9)
    for _ in range(2):
        await storage.runs.archive(run)
    await storage.runs.show(early)

    view = await storage.runs.view("a1")
    assert (view.state, view.title, view.by, view.updated) == ("stopped", "Add totals", "maintainer", 9)
    assert (await storage.runs.get("a1")).problem == "Asked to."
    assert await storage.runs.get("unknown") is None
    [today] = (await storage.tallies.by_day([SHOP.key], 1)).values()
    assert (today["fixed"], today["runs:stopped:review"]) == (2, 1)
    assert (await storage.runs.repositories(), await storage.runs.workflows()) == ([SHOP], ["review"])


async def test_every_filter_pages_through_exactly_the_runs_that_match(storage):
    chance, gate = random.Random(1), [Offer("d", "approve"), Status("Look.", offer="d")]
    repos, states = [Repo("gitlab", id, f"group/{id}") for id in range(12)], ["running", "waiting", "done"]
    views = {}
    for _ in range(300):  # some twice, so that they change state
        id = chance.randrange(200)
        what = repos[id % 12], "ab"[id % 5 == 0], chance.choice(states), gate * (chance.random() < 0.3)
        views[id] = RunView.of(a_run(f"{id:x}", time.time() // 1e6 + id // 2, *what))
        await storage.runs.show(views[id])

    for _ in range(40):
        among = chance.choice([None, {repo.key for repo in chance.sample(repos, chance.choice([0, 1, 9]))}])
        kinds, wanted = chance.choice([(), ("a",), ("a", "b")]), chance.sample(states, chance.randrange(3))
        deciding, found, before = chance.random() < 0.2, [], ""
        while page := await storage.runs.list(RunQuery(among, kinds, wanted, deciding, before, 7)):
            found += page.views
            if not (before := page.next):
                break
        assert found == [
            view
            for view in sorted(views.values(), key=lambda view: (view.started, view.id), reverse=True)
            if (among is None or view.subject.repo.key in among)
            and view.workflow in (kinds or "ab")
            and (view.offer if deciding else view.state in (wanted or states))
        ]


async def test_only_ended_runs_expire_and_the_oldest_go_first(storage):
    await storage.runs.show(RunView.of(a_run("live", 0)))
    for at in range(1, 6):
        await storage.runs.archive(a_run(f"ended{at}", at, state="done"))
    index = storage.runs.index

    assert sorted(await index.expired(ended_before=2, most=9)) == ["ended1"]
    await index.remove(await index.expired(ended_before=0, most=2))

    assert [view.id for view in (await storage.runs.list(RunQuery())).views] == ["ended5", "ended4", "live"]


async def test_a_long_run_is_read_back_as_it_was_after_every_save(storage):
    await storage.lanes.send([Signal("start", SUBJECT, 1)])
    lease, chance = await storage.lanes.acquire(SUBJECT.lane), random.Random(1)
    runs = lease.lane.runs

    def read_back(lane):
        return json.decode(json.encode(lane))

    runs.append(a_run("long", outputs=[Title("x" * LARGE_BYTES)]))
    edits = [
        *[lambda: runs[-1].record("done", [Status("a\nline" * 500)], 2.0)] * 6,
        lambda: runs[0].become(Workflow("other", (Step("first", {}),)), Count(1)),
        lambda: setattr(runs[0], "history", runs[0].history[:1]),
        lambda: runs.append(a_run(f"brief-{chance.random()}")),
        lambda: runs.pop() if len(runs) > 1 else lease.lane.keep(Count(chance.randrange(9))),
    ]

    for _ in range(120):
        chance.choice(edits)()
        await asyncio.gather(lease.save(), lease.save())
        assert read_back(await storage.lanes.peek(SUBJECT)) == read_back(lease.lane)
    await lease.release(None)

    assert read_back((await storage.lanes.acquire(SUBJECT.lane)).lane) == read_back(lease.lane)


def test_twice_the_steps_store_about_twice_the_bytes():
    def stored(steps):
        parts, lane, total = Parts(), Lane(runs=[a_run("long")]), 0
        for _ in range(steps):
            lane.runs[0].record("done", [Status("x" * 4000)], 2)
            total += len(parts.next(lane)[1])
        return total

    assert stored(2000) < 2.5 * stored(1000)
