"""What a stage's agent is told."""

from pipeline_worker.stages import STAGES, Produced, Stage, StageRuling, Work
from pipeline_worker.text.secrets import redact
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.stages.evidence import checks_of_work
from workers.stages.values import approved_results
from workers.steps.sections import patch_section, prompt_file, section


def instructions_for(context: Context, stage: Stage) -> str:
    """The request is here, and not in the material, because instructions are never cut to fit."""
    work = context.need(Work)
    return paragraphs(
        prompt_file("workers.stages", "stage"),
        prompt_file("workers.stages", "launch") * (work.kind == "launch"),
        f"## Stage {STAGES.index(stage) + 1} of {len(STAGES)}: {stage}",
        prompt_file("workers.stages", stage),
        "## A maintainer's instructions: the request",
        redact(work.request, context.services.secrets()),
    )


async def material_for(context: Context, stage: Stage) -> str:
    checks = await checks_of_work(context)
    return paragraphs(
        f"Do the {stage} stage now.",
        section("The issue where it was asked for", context.need(Work).background),
        *(section(f"The approved result of {one.stage}", one.text) for one in approved_results(context)),
        await _stored_patch_section(context, "The work so far", context.draft.patch if context.draft else ""),
        section("The project's checks", "\n".join(check.command for check in checks)),
        await _sent_back(context, stage),
    )


async def _sent_back(context: Context, stage: Stage) -> str:
    denials = [ruling for ruling in context.all(StageRuling) if not ruling.approved]
    earlier = "\n".join(f"- {one.stage}: {one.reason}" for one in denials if one.stage != stage)
    own = [one for one in denials if one.stage == stage]
    parts = [earlier and f"## Why a maintainer sent earlier stages back\n\n{earlier}"]
    if own:
        last = context.need(Produced)
        parts += [
            section(f"Attempt {last.attempt}, which was sent back", last.text),
            await _stored_patch_section(context, "Its patch, which has been undone", last.patch),
            "## A maintainer's instructions: why this stage was sent back",
            *(f"Attempt {one.attempt}: {one.reason}" for one in own),
        ]
    return paragraphs(*parts)


async def _stored_patch_section(context: Context, title: str, key: str) -> str:
    patch = await context.services.records.blob(key) if key else b""
    return patch_section(title, patch)
