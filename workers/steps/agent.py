"""One turn of an agent, within the budgets."""

import asyncio
from collections.abc import Collection, Mapping
from functools import cache
from importlib.resources import files

from msgspec.structs import replace

from pipeline_worker.agents.prompts import cut_middle, paragraphs
from pipeline_worker.agents.protocol import Answer, Turn, TurnFailed, TurnResult, Usage
from pipeline_worker.model import Value
from pipeline_worker.sandbox.protocol import Access
from pipeline_worker.settings.agents import Role
from pipeline_worker.store.ledger import Allowance, Scope
from pipeline_worker.text.markdown import fenced
from pipeline_worker.text.secrets import redact
from workers.context import Context
from workers.steps.checkout import checkout, current_commit, may_execute
from workers.steps.guidance import guidance

TRANSCRIPT_SECONDS = 7 * 86400
MAX_DIFF_CHARS = 40_000


class TurnTaken(Value):
    role: str
    agent: str
    usage: Usage = Usage()
    """Empty for a turn that failed. The ledger has what that cost."""
    seconds: float = 0
    session: str = ""
    transcript: str = ""
    """The key of its blob."""


@cache
def prompt_file(package: str, name: str) -> str:
    return (files(package) / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def section(title: str, material: str) -> str:
    """Untrusted text for a prompt, fenced so that it cannot pose as the next section. Empty if it is."""
    return f"## {title}\n\n{fenced(material)}" if material.strip() else ""


def describe_change(context: Context) -> str:
    if context.subject.number is None:
        return ""
    return section(
        "The change's title and description", f"{context.change.title}\n\n{context.change.description[:8000]}"
    )


async def diff_section(context: Context) -> str:
    patch = await (await context.code.clone()).patch(await context.code.base(), context.head)
    return section("The change's diff", cut_middle(patch.decode(errors="replace"), MAX_DIFF_CHARS))


def instructions_section(context: Context) -> str:
    request = context.request
    return f"## A maintainer's instructions\n\n{request.text}" if request and request.text else ""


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
) -> TurnResult[Answer]:
    """In a checkout of the draft, or else the head. `paths` (the change's) choose the guidance."""
    services, secrets = context.services, context.services.secrets()
    agent = services.agents.for_role(role, execute=not context.fork)
    if access == "full" and not may_execute(context):
        access = "edit"
    paths = [file.path for file in await context.code.diff()] if paths is None else paths
    system = paragraphs(
        prompt_file("workers.steps", "ground-rules"), instructions, await guidance(context, paths)
    )
    seconds = services.settings.limits.turn_minutes * 60
    turn = Turn(system, redact(prompt, secrets), access, answer, seconds, attachments or {})
    workspace = await checkout(context, current_commit(context), installed=access == "full")
    if access != "read":
        context.code.showing = None
    try:
        async with services.ledger.turn(
            context.root.id, context.subject.repo, _allowance(context), seconds
        ) as meter:
            result = await agent.run(turn, workspace, meter)
    except TurnFailed as failure:
        await _record(context, TurnTaken(role, agent.label), failure.transcript)
        raise
    await _record(
        context, TurnTaken(role, agent.label, result.usage, result.seconds, result.session), result.transcript
    )
    return result


async def _record(context: Context, turn: TurnTaken, transcript: str) -> None:
    text = await asyncio.to_thread(redact, transcript, context.services.secrets())
    key = await context.services.records.put_blob(text.encode(errors="replace"), TRANSCRIPT_SECONDS)
    context.run.record("turn", [replace(turn, transcript=key)], context.now())


def _allowance(context: Context) -> Allowance:
    """Each `continue` grants the repository's own budgets again, up to the operator's."""
    limits, own, grants = context.services.settings.limits, context.config.budget, 1 + context.root.resumes
    caps: dict[Scope, float] = {
        "run": max(limits.run, limits.run_cap),
        "repository": limits.repository,
        "overall": limits.overall,
    }
    steps = caps | {"run": min(own.run or limits.run, limits.run), "repository": own.day or limits.repository}
    dollars = {scope: min(cap, steps[scope] * grants) for scope, cap in caps.items()}
    raisable = frozenset(scope for scope, cap in caps.items() if dollars[scope] < cap)
    return Allowance(dollars, limits.tokens_per_dollar, raisable)
