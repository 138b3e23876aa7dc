"""One turn of an agent, within the budgets."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress

from msgspec import json

from pipeline_worker.agents.protocol import Agent, Answer, Turn, TurnLog, TurnResult, Usage
from pipeline_worker.agents.roster import Choice
from pipeline_worker.errors import BadInput, Problem
from pipeline_worker.model import Value
from pipeline_worker.sandbox.checkout import Checkout
from pipeline_worker.sandbox.inplace import OwnFolder
from pipeline_worker.sandbox.protocol import Access
from pipeline_worker.settings.agents import Role
from pipeline_worker.store.ledger import Allowance, Budget, Scope
from pipeline_worker.store.turns import TurnRecord
from pipeline_worker.text.secrets import redact
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.polling.usage import pausing_at_usage_limit, wait_while_spent
from workers.steps.checkout import checkout, current_commit, may_execute
from workers.steps.durations import time_allowed
from workers.steps.finished_turns import Slot
from workers.steps.guidance import guidance
from workers.steps.masking import masked_turn
from workers.steps.quota import counted_turn
from workers.steps.sections import (
    prompt_file,
    section,
)
from workers.steps.streaming import watch_for

MAX_LEFT_OUT = 20
TARGETS_FILES = "The checkout holds the target's files, from before the change. Only the diff shows it."
NO_AGENT_FOR_FORKS = (
    "My agent is a program, and I run none on a fork's code. The operator can set a model key, such as "
    "ANTHROPIC_API_KEY, for the built-in agent to stand in. Or push the change to a branch here."
)


class TurnTaken(Value):
    agent: str
    left_out: tuple[str, ...] = ()
    """Files that the agent made and that no commit of ours can hold."""
    role: str = ""
    seconds: float = 0
    usage: Usage = Usage()
    replay: str = ""


async def take_turn(
    context: Context,
    role: Role,
    access: Access,
    answer: type[Answer],
    *,
    instructions: str,
    prompt: str,
    paths: Collection[str] | None = None,
    attachments: Mapping[str, str] | None = None,
    choice: Choice | None = None,
    seconds: float | None = None,
    commit: str = "",
) -> TurnResult[Answer]:
    """In a checkout of `commit`, the draft, or else the head. `paths` (the change's) choose the guidance.

    `choice` puts another agent or model in the role. `seconds` is within the limit for a turn.
    """
    services, secrets = context.services, context.services.secrets()
    agent = services.agents.for_role(role, context.subject.repo.path, choice, execute=not context.fork)
    apart = context.fork and agent.is_program
    if apart and access != "read":
        raise BadInput(NO_AGENT_FOR_FORKS)
    if access == "full" and not may_execute(context):
        access = "edit"
    paths = [file.path for file in await context.code.diff()] if paths is None else paths
    rules = prompt_file("workers.steps", "ground-rules")
    system = paragraphs(rules, instructions, await guidance(context, paths), TARGETS_FILES * apart)
    seconds = time_allowed(
        context, "long_turn_minutes" if context.root.workflow.long else "turn_minutes", seconds
    )
    tree = commit and await (await context.code.clone()).tree(commit)  # one made again has another id
    slot = await Slot.of(context, agent.label, access, tree, system, prompt)
    prompt = paragraphs(prompt, _left_out_section(context))
    turn = Turn(
        system,
        redact(prompt, secrets),
        access,
        answer,
        seconds,
        attachments or {},
        TurnLog(watch=watch_for(context)),
    )
    if apart:
        async with services.sandbox.workspace(await context.code.clone(), await context.code.base()) as own:
            return await _run_once(slot, role, agent, turn, own)
    workspace = await checkout(context, commit or current_commit(context), installed=access == "full")
    if access != "read":
        context.code.showing = None
    return await _run_once(slot, role, agent, turn, workspace)


async def _run_once(
    slot: Slot, role: Role, agent: Agent, turn: Turn[Answer], workspace: Checkout
) -> TurnResult[Answer]:
    """A step that runs again, after a crash or a fault of the forge, gets back the turn that it had."""
    context = slot.context
    if isinstance(workspace, OwnFolder):  # the edits are still there, and perhaps the user's since
        return await _run(context, role, agent, turn, workspace)
    if finished := await slot.finished():
        restored = await slot.restore(finished, turn.answer, workspace)
        if (taken := json.decode(finished.taken, type=TurnTaken)) not in context.run.all(TurnTaken):
            with counted_turn(context):
                context.run.record("turn", [taken], context.now())
        return restored
    result = await _run(context, role, agent, turn, workspace)
    with suppress(Problem):  # if the edits are too large, say, that is for the step to find
        edited = None if turn.access == "read" else workspace
        await slot.keep(result, json.encode(context.need(TurnTaken)), edited)
    return result


async def _run(
    context: Context, role: Role, agent: Agent, turn: Turn[Answer], workspace: Checkout
) -> TurnResult[Answer]:
    editing = nullcontext[list[str]]([]) if turn.access == "read" else workspace.editing()
    left_out: list[str] = []
    began = context.now()
    await wait_while_spent(context, agent.label)
    with counted_turn(context):
        async with (
            pausing_at_usage_limit(context, agent.label),
            context.services.ledger.turn(_allowance(context), context.run.id, turn.timeout) as meter,
        ):
            try:
                async with _kept_for_operators(context, role, agent.label, turn.log), editing as left_out:
                    return await masked_turn(agent.run(turn, workspace, meter), context.services.secrets())
            finally:
                if agent.is_program and workspace.mode == "unconfined":
                    context.code.showing = None  # nothing kept it from writing in a turn that only reads
                named, seconds = tuple(left_out[:MAX_LEFT_OUT]), context.now() - began
                taken = TurnTaken(agent.label, named, role, seconds, turn.log.usage, turn.log.replay)
                note = f"Left out, as ignored files or the output of checks: {', '.join(taken.left_out)}"
                context.run.record("turn", [taken], context.now(), note if left_out else "")


def _left_out_section(context: Context) -> str:
    last = context.latest(TurnTaken)
    title = "Files from your last turn that cannot be committed: .gitignore names them, or a check makes them"
    return section(title, "\n".join(last.left_out) if last else "")


@asynccontextmanager
async def _kept_for_operators(context: Context, role: Role, agent: str, log: TurnLog) -> AsyncIterator[None]:
    began, ending = context.now(), "It was cut short by a `stop`, a newer push or the worker's end."
    try:
        yield
        ending = "It finished."
    except Exception as error:
        ending = str(error)
        raise
    finally:
        seconds, secrets = context.now() - began, context.services.secrets()
        turn = TurnRecord(began, role, agent, redact(ending, secrets), log.usage, seconds, log.session)
        transcript = await asyncio.to_thread(redact, log.transcript, secrets)
        await asyncio.shield(context.services.turns.add(context.root.id, turn, transcript))


def _allowance(context: Context) -> Allowance:
    limits, own, run = context.services.settings.limits, context.config.budget, context.root
    first, cap = (limits.long_run, limits.long_run_cap) if run.workflow.long else (limits.run, limits.run_cap)
    budgets: dict[Scope, Budget] = {
        "run": Budget(min(own.run or first, first), max(first, cap)),
        "repository": Budget(own.day or limits.repository, limits.repository),
        "overall": Budget(limits.overall, limits.overall),
    }
    return Allowance(run.id, context.subject.repo, budgets, limits.tokens_per_dollar, run.resumes)
