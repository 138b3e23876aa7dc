"""Puts every patch of ours through the guard."""

import asyncio

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.guard import Finding, Verdict, inspect_patch
from pipeline_worker.model import Value
from pipeline_worker.text.markdown import bullets, code
from workers.context import Context
from workers.values import Draft


class Objection(Value):
    """The guard's reasons for holding a patch."""

    base: str
    patch: str
    reasons: str


async def inspect(context: Context, draft: Draft) -> Verdict:
    async def run() -> Verdict:
        if not (draft.files and draft.in_context):
            return Verdict()
        patch = await context.services.records.blob(draft.in_context)
        protected, secrets = context.config.protected, context.services.secrets()
        return await asyncio.to_thread(inspect_patch, patch, protected=protected, secrets=secrets)

    return await context.once(("guard", draft.patch), run)


def findings_list(findings: tuple[Finding, ...], most: int = 20) -> str:
    lines = []
    for one in findings:
        excerpt = f" ({code(one.excerpt)})" if one.excerpt else ""
        lines.append(f"{code(one.place)}: {one.reason}{excerpt}")
    return bullets(lines, most)


def objection_to_draft(context: Context) -> str:
    """For the prompt of the turn that follows a `returned`."""
    objection = context.latest(Objection)
    if objection is None or context.draft is None or objection.patch != context.draft.patch:
        return ""
    return (
        f"## The guard objects to your patch\n\n{objection.reasons}\n\n"
        "Your edits are still in the checkout. Undo these and fix the cause instead. "
        "If they really are right, leave them and say why: a person will decide."
    )


@action("guard", "settled", "returned")
async def guard(context: Context, arguments: Arguments) -> Done:
    """Gives the agent one chance to do better. `push` is what holds a patch, so no workflow can skip that."""
    draft = context.draft
    if draft is None or not (holds := (await inspect(context, draft)).holds):
        return Done("settled")
    objection = Objection(draft.base, draft.patch, findings_list(holds))
    if any(earlier.base == draft.base for earlier in context.all(Objection)):
        return Done("settled", objection)
    return Done("returned", objection, note=f"The guard sent the patch back:\n{objection.reasons}")
