"""Loading and walking workflows, with toy actions and no forge."""

import asyncio
import textwrap
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import json

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.engine.run import Output, Run
from pipeline_worker.engine.walk import MAX_RETRIES, Walker
from pipeline_worker.errors import BadInput, NeedsPerson, RetryLater, Superseded
from pipeline_worker.model import Value
from tests.engine.loading import load_workflow


class Item(Value):
    number: int


class Square(Value):
    number: int


class Say(Arguments):
    outcome: str = "yes"


@dataclass
class Scope:
    run: Run
    faults: list
    calls: list

    def enter(self, child):
        return Scope(child, self.faults, self.calls)


@action("say", "yes", "no")
async def say(scope: Scope, arguments: Say) -> Done:
    scope.calls.append(scope.run.step)
    if scope.faults and (fault := scope.faults.pop(0)):
        raise fault
    return Done(arguments.outcome)


@action("square")
async def square(scope: Scope, arguments: Arguments) -> Done:
    number = scope.run.latest(Item).number
    await say.perform(scope, Say())
    return Done("done", Square(number * number))


@action("nap")
async def nap(scope: Scope, arguments: Arguments) -> Done | Wait:
    return Done() if scope.calls else Wait(50)


@action("hang", slow=True)
async def hang(scope: Scope, arguments: Arguments) -> Done:
    await asyncio.Event().wait()


ACTIONS = {one.name: one for one in (say, square, nap, hang)}
SAY = "{id: a, uses: say, next: {no: failed}}"


def load(steps, head="", **others):
    files = {"main": steps, **others}
    sources = {
        name: f"name: {name}\n{head}steps:\n".encode() + "".join(f"  - {step}\n" for step in text).encode()
        for name, text in files.items()
    }
    return load_workflow("main", sources, ACTIONS)


class Walk:
    """Goes through the stored form between walks, as a run does between workers."""

    def __init__(self, workflow, *inputs, faults=()):
        self.run = Run.start("id", workflow, map(Output.of, inputs), 0)
        self.faults, self.calls = list(faults), []
        self.walker = Walker(ACTIONS, lambda: 0, self.save)
        self.saved = json.encode(self.run)

    async def save(self):
        self.saved = json.encode(self.run)

    async def go(self):
        async def open():
            return Scope(self.run, self.faults, self.calls)

        await self.walker.walk(self.run, open)
        self.run = json.decode(self.saved, type=Run)
        return self.run


async def test_an_included_workflow_is_written_in_and_its_endings_lead_on():
    inner = ["{id: a, uses: say, with: {outcome: 'no'}, next: {no: failed}}"]
    steps = [
        "{id: first, include: inner, next: {failed: last}}",
        SAY,
        "{id: last, include: inner, next: done}",
    ]
    walk = Walk(load(steps, inner=inner))

    assert (await walk.go()).state == "done"
    assert walk.calls == ["first.a", "last.a"]


async def test_a_bounded_loop_parks_at_its_limit_until_a_person_renews_it():
    walk = Walk(load(["{id: a, uses: say, max_visits: 2, next: a}"]))

    run = await walk.go()
    assert (run.state, len(walk.calls)) == ("parked", 2)

    run.resume(0)
    await walk.go()
    assert len(walk.calls) == 4


async def test_a_wait_keeps_its_place_and_its_time():
    walk = Walk(load(["{id: a, uses: nap}"]))
    assert ((await walk.go()).state, walk.run.wake_at) == ("waiting", 50)

    walk.calls.append("something happened")
    assert (await walk.go()).state == "done"


async def test_passing_faults_are_retried_for_a_while_and_no_sooner_than_asked():
    walk = Walk(load([SAY]), faults=[RetryLater("busy", after=90)] * (MAX_RETRIES + 1))
    run = await walk.go()
    run.wake()
    assert (run.state, run.wake_at) == ("waiting", 90)

    for _ in range(MAX_RETRIES):
        await walk.go()
    assert (walk.run.state, walk.run.problem) == ("parked", f"I gave up after {MAX_RETRIES} tries: busy")


async def test_an_unexpected_error_parks_the_run_without_publishing_its_text():
    run = await Walk(load([SAY]), faults=[KeyError("hunter2")]).go()

    assert run.state == "parked"
    assert "hunter2" not in run.problem


async def test_restarts_are_bounded():
    walk = Walk(load([SAY], "superseded: restart\n"), faults=[Superseded("moved")] * 9)

    assert [(await walk.go()).state for _ in range(4)] == ["running"] * 3 + ["stopped"]


async def test_each_repeats_only_the_children_that_had_not_finished():
    steps = ["{id: all, each: Item, concurrency: 1, steps: [{id: one, uses: square}], next: done}"]
    walk = Walk(load(steps), Item(1), Item(2), Item(3), faults=[None, NeedsPerson("no budget")])
    assert (await walk.go()).state == "parked"

    walk.run.resume(0)
    run = await walk.go()

    assert [one.number for one in run.all(Square)] == [1, 4, 9]
    assert len(walk.calls) == 4


async def test_an_interrupt_cuts_a_slow_step_short_and_leaves_the_run_before_it():
    walk = Walk(load([SAY, "{id: b, uses: hang}"]))
    asyncio.get_running_loop().call_soon(walk.walker.interrupt.set)

    run = await walk.go()

    assert (run.state, run.step) == ("running", "b")


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (["{id: a, uses: sya}"], "main.yml:3: there is no action `sya`. Did you mean `say`?"),
        ([SAY, SAY], "main.yml:4: the id `a` is taken"),
        (["{id: a, uses: say}"], "`a` can end in no"),
        (["{id: a, uses: say, next: don}"], "Did you mean `done`?"),
        (["{id: a, uses: say, next: a}"], "the loop a → a has no end"),
        (["{id: a, uses: nap, max_visits: 1, next: {exhausted: a}}"], "has no end"),
        (["{id: a, uses: say, with: {outcom: x}, next: done}"], "`say` takes outcome"),
        (["{id: a, include: main, next: done}"], "would include itself"),
        (["{id: a}"], "exactly one of"),
    ],
)
def test_a_bad_workflow_is_refused_with_its_line_and_a_remedy(steps, message):
    with pytest.raises(BadInput) as refusal:
        load(steps)
    assert message in str(refusal.value)


TARGETS = st.sampled_from(["s0", "s1", "s2", "done", "failed"])


@given(
    st.lists(
        st.tuples(TARGETS, TARGETS, st.sampled_from(["'no'", "'yes'"]), st.booleans()), min_size=3, max_size=3
    )
)
def test_any_workflow_that_loads_comes_to_rest(shapes):
    steps = [
        textwrap.shorten(
            f"{{id: s{n}, uses: say, with: {{outcome: {outcome}}}, {'max_visits: 2,' * bounded}"
            f" next: {{yes: {yes}, no: {no}}}}}",
            200,
        )
        for n, (yes, no, outcome, bounded) in enumerate(shapes)
    ]
    try:
        walk = Walk(load(steps), faults=[None] * 100 + [NeedsPerson("it looped")])
    except BadInput as refusal:
        walk, problem = None, str(refusal)
    if walk:
        assert asyncio.run(walk.go()).problem != "it looped"
    else:
        assert "has no end" in problem
