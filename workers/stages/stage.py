"""One attempt at a stage, and the gate that follows it."""

from collections.abc import Sequence

from pydantic import Field

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.settings.agents import Role
from pipeline_worker.settings.patterns import touches
from pipeline_worker.stages import READ_ONLY, Produced, Stage, StageRuling, Work, title_of
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.stages import messages
from workers.stages.answers import MAX_COMMANDS, Account, Edits, facts_in, shape_for
from workers.stages.evidence import check_work, install_approved, results_text
from workers.stages.progress import show_progress
from workers.stages.prompting import instructions_for, material_for
from workers.stages.values import Written, approved_writing
from workers.steps.agent import take_turn
from workers.steps.checkout import current_commit
from workers.steps.drafts import draft_from_checkout
from workers.steps.gate import ask
from workers.steps.guard import findings_list, inspect
from workers.steps.masking import patch_for_show
from workers.steps.patches import why_hidden
from workers.values import Draft

ROLES: dict[Stage, Role] = {"plan": "decompose", "review": "review"}


class StageArguments(Arguments):
    name: Stage = Field(description="Which of the seven stages.")


@action("stage", slow=True)
async def stage(context: Context, arguments: StageArguments) -> Done:
    """Has the agent make one attempt at a stage of a pipeline, and runs the checks on what it changed."""
    await show_progress(context)
    _rewind(context)
    async with context.own_checkout() as apart:  # never the user's own folder, where nothing can be undone
        return await _attempt(apart, arguments.name)


async def _attempt(context: Context, name: Stage) -> Done:
    if name not in READ_ONLY:
        await install_approved(context)
    result = await take_turn(
        context,
        ROLES.get(name, "implement"),
        "read" if name in READ_ONLY else "full",
        shape_for(name),
        instructions=instructions_for(context, name),
        prompt=await material_for(context, name),
        paths=context.draft.files if context.draft else (),
    )
    written, patch, steps = approved_writing(context), "", 1
    if name in READ_ONLY:
        seen = await _discard_edits(context)
    else:
        patch = await _commit(context, name, result.answer or Account())
        seen = await _obstacles(context) if patch else messages.UNCHANGED * (name in ("test", "implement"))
        if patch or name == "verify":
            commands = _commands(written.commands, result.answer)
            written = Written(context.draft, commands, await check_work(context, commands))
            steps += sum(one.state != "not run" for one in written.results)
            seen = paragraphs(seen, results_text(written.results))
    facts = facts_in(result.answer, result.text) if name == "remember" else ()
    seen = paragraphs(seen, messages.to_remember(facts) * (name == "remember"))
    text = messages.result(seen, result.answer.report if result.answer else result.text)
    attempt = 1 + sum(one.stage == name for one in context.all(Produced))
    produced = Produced(name, attempt, text, steps, patch, facts)
    return Done("done", produced, written, note=f"Finished attempt {attempt} at {name}.")


def _rewind(context: Context) -> None:
    """Back to the work as last approved, without the commit of an attempt that was denied or cut short."""
    approved = approved_writing(context).draft or Draft(context.head)
    if (context.draft or Draft(context.head)) != approved:
        context.run.record("rewound", [approved], context.now())


async def _discard_edits(context: Context) -> str:
    """The sandbox allows none, but a program that runs without one could make some."""
    commit, checkout = current_commit(context), await context.code.checkout()
    if await checkout.snapshot() == await (await context.code.clone()).tree(commit):
        return ""
    await checkout.switch(commit)
    return messages.DISCARDED


async def _commit(context: Context, name: Stage, answer: Account) -> str:
    """Returns the key of this attempt's own patch, if it has one."""
    below, title = current_commit(context), title_of(context.need(Work).request)
    summary = (isinstance(answer, Edits) and answer.summary) or f"{name.capitalize()}: {title}"
    draft = await draft_from_checkout(context, summary, on_top=True)
    context.run.record("committed", [draft], context.now())
    patch = await (await context.code.clone()).patch(below, current_commit(context))
    return await patch_for_show(context, patch)


async def _obstacles(context: Context) -> str:
    """What will stand in the way of the push. People hear it now, while they can send the stage back."""
    draft = context.draft
    if draft is None:
        return ""
    if touches(context.forge.dialect.unwritable, draft.files):
        return messages.unwritable(context.forge.dialect.name)
    verdict = await inspect(context, draft)
    if not verdict.holds:
        return ""
    allowable = not verdict.secret and not why_hidden(await context.services.records.blob(draft.patch))
    return messages.guard_objects(findings_list(verdict.holds), allowable=allowable)


def _commands(earlier: Sequence[str], answer: Account | None) -> tuple[str, ...]:
    new = answer.commands[:MAX_COMMANDS] if isinstance(answer, Edits) else ()
    return tuple(dict.fromkeys(filter(None, map(str.strip, (*earlier, *new)))))


@action("stage-gate", "approved", "denied")
async def stage_gate(context: Context, arguments: Arguments) -> Done | Wait:
    """Waits for a person to approve the latest stage, or send it back."""
    produced, title = context.need(Produced), title_of(context.need(Work).request)
    consent = ask(context, f"{produced.stage}: {title}", messages.at_gate(produced), produced.patch)
    if isinstance(consent, Wait):
        return consent
    ruling = StageRuling(produced.stage, produced.attempt, not consent.denied, consent.login, consent.reason)
    return Done("approved" if ruling.approved else "denied", ruling)
