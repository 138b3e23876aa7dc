"""A small command of the tests' own, on which the driver can be tried whatever the bundled workflows do.

`python -m tests.local.sample WORKFLOW` runs it in place.
"""

import sys
from contextlib import contextmanager
from unittest.mock import patch

from pydantic import BaseModel

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.engine.workflow import Each, Step, Workflow
from pipeline_worker.model import Value
from pipeline_worker.sandbox.shell import output_of, shell
from pipeline_worker.standing import Consent, Status, Title
from pipeline_worker.store.lane import Subject
from workers.catalogue import bundled
from workers.context import Context
from workers.steps.agent import take_turn
from workers.steps.checkout import checkout, current_commit
from workers.steps.drafts import draft_from_checkout
from workers.steps.gate import ask


class Said(BaseModel):
    summary: str = ""


class Item(Value):
    name: str


class Text(Arguments):
    text: str = ""


@action("think", slow=True)
async def think(context: Context, arguments: Text) -> Done:
    reasons = " ".join(one.reason for one in context.all(Consent))
    access = arguments.text or "full"
    result = await take_turn(context, "fix", access, Said, instructions="Help.", prompt=f"Do it. {reasons}")
    drafts = [] if access == "read" else [await draft_from_checkout(context, "Do it")]
    return Done("done", *drafts, Status(result.text))


@action("sh", "done", "failed", slow=True)
async def sh(context: Context, arguments: Text) -> Done:
    workspace = await checkout(context, current_commit(context), installed=True)
    finished = await workspace.run(shell(arguments.text, 60))
    return Done("failed" if finished.exit_code else "done", Status(output_of(finished)))


@action("confirm", "approved", "denied")
async def confirm(context: Context, arguments: Text) -> Done | Wait:
    word = ask(context, "The plan", context.need(Status).text)
    return (
        word if isinstance(word, Wait) else Done("denied" if word.denied else "approved", Status("Agreed."))
    )


@action("await-branch")
async def await_branch(context: Context, arguments: Text) -> Done | Wait:
    if await context.forge.branch("ready"):
        return Done()
    return Wait(context.now() + 3600, note="Waiting for the branch.")


@action("delegate")
async def delegate(context: Context, arguments: Text) -> Done:
    repo = context.subject.repo
    await context.start(arguments.text, Subject(repo, context.subject.branch, repo.id, work="delegated"))
    return Done()


@action("list")
async def list_items(context: Context, arguments: Text) -> Done:
    return Done("done", Item("a"), Item("b"))


def _step(id, uses, then="done", text="", **others):
    return Step(id, {"done": then, **others}, uses, {"text": text})


_THINK = Workflow("think", (_step("think", "think"),))
WORKFLOWS = {
    workflow.name: workflow
    for workflow in (
        _THINK,
        Workflow("read", (_step("read", "think", text="read"),)),
        Workflow("reads-first", (_step("read", "think", "think", "read"), _step("think", "think"))),
        Workflow("steps", (_step("first", "sh", "think", "echo 1 >> ../first"), _step("think", "think"))),
        Workflow(
            "check",
            (_step("think", "think", "check"), _step("check", "sh", text="test -e ok", failed="failed")),
        ),
        Workflow(
            "gated",
            (_step("plan", "think", "gate"), Step("gate", {"approved": "done", "denied": "plan"}, "confirm")),
        ),
        Workflow("waits", (_step("wait", "await-branch"),)),
        Workflow("delegates", (_step("delegate", "delegate", text="gated"),)),
        Workflow(
            "fans",
            (
                _step("list", "list", "all"),
                Step("all", {"done": "done", "failed": "failed"}, each=Each("Item", _THINK, 2)),
            ),
        ),
    )
}


@contextmanager
def installed():
    actions = {one.name: one for one in (think, sh, confirm, await_branch, delegate, list_items)}
    with patch.dict(bundled().actions, actions), patch.dict(bundled().workflows, WORKFLOWS):
        yield


def command(name, *, in_place=True, **options):
    from bot.cli.local.command import carry_out

    async def work(local, console):
        return await local.start(name, await local.work_subject(), Title("A sample"))

    carry_out(work, in_place=in_place, **options)


if __name__ == "__main__":
    with installed():
        command(sys.argv[1])
