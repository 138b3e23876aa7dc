"""One table that is edited quietly, and a new comment whenever a person is needed or the work ends."""

from contextlib import suppress

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import Problem
from pipeline_worker.stages import pipeline_of
from pipeline_worker.standing import Status, open_offer
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.stages import messages
from workers.steps.report import footer, standing, tell_in_comment
from workers.values import Hushed


async def show_progress(context: Context) -> None:
    with suppress(Problem):  # a courtesy: the report that follows the stage tries until it lands
        await _tell_table(context)


async def _tell_table(context: Context) -> None:
    if context.subject.thread and (view := pipeline_of(context.root)):
        text = paragraphs(messages.progress(view), await footer(context, f"run {view.id}"))
        await tell_in_comment(context, f"pipeline:{view.id}", text)


@action("report-pipeline")
async def report_pipeline(context: Context, arguments: Arguments) -> Done:
    """Keeps the table of stages true, and posts what people must hear of."""
    await _tell_table(context)
    if context.subject.thread and (news := _news(context)):
        await tell_in_comment(context, f"pipeline:{context.run.id}:{news}", await standing(context))
    return Done()


def _news(context: Context) -> str:
    """Names what people must hear of, if there is anything."""
    run, status = context.run, context.latest(Status)
    if offer := open_offer(run):
        return offer.digest[:12]
    if run.state == "parked":
        return f"paused-{run.resumes}"
    if run.ended:
        return "" if context.latest(Hushed) else "end"
    return "waiting" if status and not status.offer else ""
