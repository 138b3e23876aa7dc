"""The gate itself, under the engine alone."""

import copy
from types import SimpleNamespace

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.engine.run import Output, Run
from pipeline_worker.engine.walk import Walker
from pipeline_worker.model import User
from pipeline_worker.standing import Title, open_offer
from tests.engine.loading import load_workflow
from workers.steps.gate import GATE_SECONDS, ask, decide
from workers.values import Request

SIDE_BY_SIDE = (
    b"name: two\nsteps: [{id: all, each: Title, steps: [{id: ask, uses: ask}], next: {failed: failed}}]"
)


@action("ask")
async def asking(context: object, arguments: Arguments) -> Done | Wait:
    consent = ask(context, context.run.latest(Title).text, "The same words.")
    return consent if isinstance(consent, Wait) else Done()


class Scene(SimpleNamespace):
    def __init__(self):
        workflow = load_workflow("two", {"two": SIDE_BY_SIDE}, {"ask": asking})
        self.run = self.root = Run.start("id", workflow, [Output.of(Title(name)) for name in "ab"], 0)
        self.time = 0

    def now(self):
        return self.time

    def enter(self, child):
        inner = copy.copy(self)
        inner.run = child
        return inner

    async def walk(self):
        async def itself():
            return self

        await Walker({"ask": asking}, self.now, itself).walk(self.run, itself)
        return open_offer(self.run)

    def approve(self, offer):
        request = Request("id", "approve", User(1, "maintainer"), binds=offer.digest)
        return decide([self.run], request, self.time, self.time)


async def test_steps_side_by_side_ask_in_turn_and_each_needs_its_own_word():
    scene = Scene()
    first = await scene.walk()
    assert (first.title, await scene.walk()) == ("a", first)

    assert scene.approve(first) == ""
    second = await scene.walk()
    assert second.title == "b"
    assert "no longer" in scene.approve(first)

    scene.approve(second)
    await scene.walk()
    assert scene.run.state == "done"


async def test_a_late_word_does_not_count_even_before_a_worker_has_seen_the_gate_expire():
    scene = Scene()
    late = await scene.walk()
    scene.time = GATE_SECONDS

    assert "closed" in scene.approve(late)
    await scene.walk()
    assert scene.run.state == "parked"

    scene.run.resume(scene.time)
    reopened = await scene.walk()
    assert "no longer" in scene.approve(late)
    assert scene.approve(reopened) == ""
