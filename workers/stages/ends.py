"""How a pipeline sets out, and how its work becomes a change."""

import re

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.errors import Moot, NeedsPerson
from pipeline_worker.git.unborn import NO_COMMIT, make_unborn
from pipeline_worker.model import Value
from pipeline_worker.stages import Delivered, Work, title_of
from pipeline_worker.standing import Result, Status
from pipeline_worker.store.lane import Subject
from pipeline_worker.text.markdown import code, details, link, prose
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.local.values import Handover, in_place, is_local
from workers.runs import twins_of
from workers.stages import messages
from workers.stages.evidence import results_text
from workers.stages.values import approved_results, approved_writing
from workers.steps.drafts import make_draft
from workers.steps.gate import GATE_SECONDS
from workers.steps.propose import Opened, Proposal
from workers.steps.push import secrets_in_history
from workers.steps.report import footer
from workers.values import Draft, Head

LOOK_AGAIN_SECONDS = 3600
MAX_PART_CHARS = 6000


@action("begin-pipeline")
async def begin_pipeline(context: Context, arguments: Arguments) -> Done:
    """Refuses a second pipeline on one issue, and lets a launch set out from no commit."""
    if any(not twin.ended for twin in twins_of(context.lane, context.root)):
        raise Moot(messages.ONE_AT_A_TIME)
    if context.head:
        return Done()
    if context.need(Work).kind != "launch" or context.subject.branch != await context.forge.default_branch():
        raise Moot(messages.ONLY_LAUNCH.format(branch=code(context.subject.branch)))
    return Done("done", Head(NO_COMMIT), note="The repository has no commit, so I start from nothing.")


@action("propose-pipeline", "ready", "nothing", "no-forge")
async def propose_pipeline(context: Context, arguments: Arguments) -> Done | Wait:
    """Describes the approved work for `open-change`."""
    written, title = approved_writing(context), title_of(context.need(Work).request)
    if written.draft is None:
        return Done("nothing")
    if in_place(context):
        return Done("no-forge")
    if written.draft.base == NO_COMMIT and (wait := await _move_onto_first_commit(context, written.draft)):
        return wait
    if context.draft and await secrets_in_history(context, context.draft):
        # A later stage may have taken the secret out, and one commit of the end result would not hold it.
        squashed = await make_draft(context, context.draft.tree, title)
        context.run.record("committed", [squashed], context.now())
    slug = "-".join(re.findall(r"[a-z0-9]+", title.lower())[:6])[:40].strip("-") or "pipeline"
    proposal = Proposal(
        f"pipeline-worker/{slug}-{context.root.id[:8]}",
        title,
        await _description(context),
        draft=any(one.state == "failed" for one in written.results),
        closes=context.subject.issue,
    )
    return Done("ready", proposal)


async def _move_onto_first_commit(context: Context, draft: Draft) -> Wait | None:
    """A change needs a target, which only a person may push. Our files then replace any of the same name."""
    subject, now = context.subject, context.now()
    await context.services.lanes.follow(subject, Subject(subject.repo, subject.branch, subject.source))
    branch = await context.forge.branch(subject.branch)
    if branch is None:
        if now >= context.run.since + GATE_SECONDS:
            raise NeedsPerson(f"The approved work still needs a first commit on {code(subject.branch)}.")
        status = Status(messages.needs_first_commit(subject.branch))
        news: list[Value] = [status] if status != context.latest(Status) else []
        news += [Handover()] * is_local(context)  # nobody should have to keep a terminal open for this
        return Wait(now + LOOK_AGAIN_SECONDS, *news, note=f"Waiting for a first commit on {subject.branch}.")
    context.run.record("based", [Head(branch.head)], now)
    clone = await context.code.clone()
    await make_unborn(clone)
    await clone.unbundle(await context.services.records.blob(draft.bundle))
    tree = await clone.restrict(branch.head, draft.tree, draft.files)
    moved = await make_draft(context, tree, title_of(context.need(Work).request), on_top=True)
    context.run.record("committed", [moved], now)
    return None


async def _description(context: Context) -> str:
    stages = [details(one.stage, prose(one.text, MAX_PART_CHARS)) for one in approved_results(context)]
    return paragraphs(
        prose(context.need(Work).request, MAX_PART_CHARS),
        results_text(approved_writing(context).results),
        "A maintainer approved each stage:",
        *stages,
        await footer(context, f"run {context.root.id}"),
    )


@action("end-pipeline", "done", "withheld")
async def end_pipeline(context: Context, arguments: Arguments) -> Done:
    """Says where the approved work went."""
    if opened := context.latest(Opened):
        dialect = context.forge.dialect
        text = f"I have opened {link(f'{dialect.noun} {dialect.reference(opened.number)}', opened.url)}."
        if context.need(Proposal).draft:
            text += " It is a draft, because a check fails."
        status = Status(f"**All seven stages are approved.** {text}")
        return Done("done", Delivered(text, opened.url), status, Result("opened"))
    if context.draft is None:
        return Done("done", Delivered(messages.NO_CHANGE), Status(messages.NO_CHANGE), Result("unchanged"))
    return Done("withheld", Delivered(context.need(Status).text), Result("withheld"))
