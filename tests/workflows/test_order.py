"""Which steps of a user's file run, and in what order. The actions are stand-ins with scripted outcomes."""

import asyncio
from dataclasses import dataclass, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import json

from pipeline_worker.engine.action import Done
from pipeline_worker.engine.diagram import mermaid
from pipeline_worker.engine.load import can_run
from pipeline_worker.engine.run import Run
from pipeline_worker.engine.walk import Walker
from pipeline_worker.errors import BadInput, NeedsPerson
from tests.workflows.files import load, steps
from workers.catalogue import bundled


@dataclass
class Scope:
    run: Run

    def enter(self, child):
        return Scope(child)


class Walk:
    """`outcomes` gives each step's in turn, after which it passes. A last one ending in `*` repeats."""

    def __init__(self, text, includes=None, **outcomes):
        workflow = load(text, **includes or {}).workflow
        assert can_run(workflow, bundled().actions)
        self.run = Run.start("id", workflow, (), 0)
        self.outcomes = {id: words.split() for id, words in outcomes.items()}
        self.taken, self.busy, self.together = [], set(), set()

    async def perform(self, scope, arguments):
        id = scope.run.step
        self.taken.append(id)
        self.busy.add(id)
        await asyncio.sleep(0)
        self.together |= self.busy if len(self.busy) > 1 else set()
        self.busy.remove(id)
        script = self.outcomes.get(id) or bundled().actions[scope.run.workflow.step(id).uses].passing[:1]
        outcome = script.pop(0) if isinstance(script, list) and "*" not in script[0] else script[0]
        if outcome == "fault":
            raise NeedsPerson("no budget")
        return Done(outcome.strip("*"))

    async def go(self):
        async def save():
            self.saved = json.encode(self.run)

        async def open():
            return Scope(self.run)

        actions = {name: replace(one, perform=self.perform) for name, one in bundled().actions.items()}
        await Walker(actions, lambda: 0, save).walk(self.run, open)
        self.run = json.decode(self.saved, type=Run)
        return f"{' '.join(self.taken)}: {self.run.state}"


def step(id, more=""):
    return f"{{id: {id}, prompt: Go, {more}}}"


def route(target):
    return f"continuation: {{pattern: BACK, action: route, target: {target}}}"


RETRY = "continuation: {pattern: MORE}"
PARALLEL = "allow_parallel: true"
BRANCH = [step("a", "termination: {on_success: ok, on_failure: mend}"), step("ok"), step("mend")]
LOOP = [step("make"), step("test"), step("check", route("make")), step("ship")]


@pytest.mark.parametrize(
    ("lines", "outcomes", "story"),
    [
        ([step("b", "depends_on: [a]"), step("a"), step("c")], {}, "a b c: done"),
        ([step("a"), step("b")], {"a": "failed*"}, "a a a a: failed"),
        ([step("a", "max_retries: 0"), step("b")], {"a": "failed*"}, "a: failed"),
        ([step("a", RETRY), step("b")], {"a": "continued failed"}, "a a a b: done"),
        ([step("a", RETRY)], {"a": "continued*"}, "a a a a: failed"),
        ([step("a", f"{RETRY}, on_failure: b"), step("b")], {"a": "continued*"}, "a a a a b: done"),
        (BRANCH, {}, "a ok: done"),
        (BRANCH, {"a": "failed"}, "a mend: done"),
        ([step("a", "on_success: c"), step("b"), step("c")], {}, "a c b: done"),
        ([step("a", "on_success: c"), step("b"), step("c", "depends_on: [a, b]")], {}, "a b c: done"),
        # A failed dependency is not met, except for the step that the failure names.
        ([step("a", "on_failure: c"), step("b", "depends_on: a"), step("c")], {"a": "failed"}, "a c: failed"),
        ([step("a", "on_failure: b"), step("b", "depends_on: a")], {"a": "failed"}, "a b: done"),
        (LOOP, {"check": "continued"}, "make test check make test check ship: done"),
        (LOOP, {"check": "continued*"}, " ".join(["make test check"] * 4) + ": failed"),
        (
            [step("make"), step("docs"), step("check", f"depends_on: make, {route('make')}")],
            {"check": "continued"},
            "make docs check make check: done",
        ),
        (
            [step("check", "on_failure: mend"), step("mend", "on_success: check")],
            {"check": "failed*"},
            " ".join(["check mend"] * 4) + ": failed",
        ),
        (
            [step("pick", "on_success: do, on_failure: end"), step("do", "on_success: pick"), step("end")],
            {"pick": "changed changed failed"},
            "pick do pick do pick end: done",
        ),
        ([step("a", "on_success: done"), step("done"), step("failed")], {}, "a done failed: done"),
        ([step("a", "on_success: done"), step("b")], {}, "a: done"),
        # `next` is a plain jump, in a file with prompts as in any other.
        ([step("a"), "{id: t, run: x, next: {passed: c}}", step("b"), step("c")], {}, "a t c: done"),
        ([step("a"), "{id: t, run: x, max_visits: 2, next: {failed: a}}"], {"t": "failed"}, "a t a t: done"),
        ([step("a"), "{id: t, run: x}", step("b")], {"t": "failed"}, "a t: failed"),
        (["{id: t, run: x, max_retries: 1}"], {"t": "failed*"}, "t t: failed"),
        (["{id: g, uses: gate, next: b}", "{id: b, run: x}"], {"g": "denied"}, "g: failed"),
    ],
)
async def test_steps_are_taken_as_the_file_says(lines, outcomes, story):
    assert await Walk(steps(*lines), **outcomes).go() == story


async def test_an_included_file_keeps_its_own_order_and_starts_afresh_each_time():
    inner = steps(step("y", "depends_on: x, max_retries: 1"), step("x"))
    outer = steps(step("a"), "{id: in, include: inner, on_failure: a}", step("z"))

    walk = Walk(outer, {"inner": inner}, **{"in.y": "failed failed"})

    assert await walk.go() == "a in.x in.y in.y a in.x in.y z: done"


async def test_parallel_steps_overlap_and_what_needs_them_waits():
    lines = [step("a", PARALLEL), step("b", PARALLEL), step("join"), step("c", PARALLEL)]
    walk = Walk(steps(*lines), b="failed")

    assert await walk.go() == "a b b join c: done"
    assert walk.together == {"a", "b"}


async def test_a_pause_among_parallel_steps_repeats_only_the_one_that_had_not_ended():
    walk = Walk(steps(step("a", PARALLEL), step("b", PARALLEL), step("c", "depends_on: [a, b]")), a="fault")
    assert await walk.go() == "a b: parked"

    walk.run.resume(0)

    assert await walk.go() == "a b a c: done"


async def test_a_failure_among_parallel_steps_is_named_and_can_be_taken_up_again():
    lines = [step("a", f"{PARALLEL}, max_retries: 0"), step("b", PARALLEL), step("c")]
    walk = Walk(steps(*lines), a="failed")
    assert (await walk.go(), walk.run.step) == ("a b: failed", "a")

    walk.run.resume(0)

    assert await walk.go() == "a b a c: done"


async def test_a_run_that_gave_up_says_why():
    walk = Walk(steps(*LOOP), check="continued*")
    await walk.go()

    assert (walk.run.step, walk.run.problem) == ("check", "`check` did not succeed in 4 attempts.")


IDS = ["s0", "s1", "s2", "s3"]
TARGET = st.sampled_from(["", "", *IDS])
SHAPE = st.tuples(st.sets(st.sampled_from(IDS), max_size=1), TARGET, TARGET, TARGET, st.booleans())
SCRIPT = st.lists(st.sampled_from(["changed", "failed", "continued"]), min_size=1, max_size=4)


@settings(max_examples=150)
@given(st.lists(st.tuples(SHAPE, SCRIPT), min_size=4, max_size=4))
def test_any_file_that_loads_comes_to_an_end(shapes):
    lines = [
        step(
            id,
            f"depends_on: {sorted(needs - {id})}, on_success: '{good}', on_failure: '{bad}', "
            f"allow_parallel: {parallel}, {route(back) if back else RETRY}",
        )
        for id, ((needs, good, bad, back, parallel), _) in zip(IDS, shapes, strict=True)
    ]
    scripts = {id: " ".join(script) + "*" for id, (_, script) in zip(IDS, shapes, strict=True)}
    try:
        walk = Walk(steps(*lines), **scripts)
    except BadInput as refusal:
        walk, problem = None, str(refusal)
    if walk is None:
        assert "cycle" in problem or "has no end" in problem
        return

    asyncio.run(walk.go())

    assert walk.run.ended
    assert len(walk.taken) < 300
    assert mermaid(walk.run.workflow).count("<br/>agent") == 4
