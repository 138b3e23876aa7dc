"""Answers a question, without changing anything."""

import asyncio

from pydantic import BaseModel, Field

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.standing import Status
from pipeline_worker.text.markdown import prose
from pipeline_worker.text.wording import cut_middle, paragraphs
from workers.context import Context
from workers.routing.messages import why
from workers.steps.agent import take_turn
from workers.steps.sections import describe_change, diff_section, prompt_file, section
from workers.steps.threads import public, thread_holding, thread_section
from workers.values import Request

MAX_ANSWER_CHARS = 8000
MAX_RECORD_CHARS = 6000


class Reply(BaseModel):
    answer: str = Field("", description="Your answer, in Markdown.")


async def record_section(context: Context) -> str:
    """What `why` would list, so that the agent can answer for what we did."""
    record = why(await context.services.journal.about(context.subject))
    return section("Your own record", cut_middle(record, MAX_RECORD_CHARS))


@action("answer-question", slow=True)
async def answer_question(context: Context, arguments: Arguments) -> Done:
    """Has an agent answer the request from the code, changing nothing."""
    request, us = context.need(Request), (await context.forge.identity()).user
    threads, diff = await asyncio.gather(context.forge.threads(context.change.number), diff_section(context))
    thread = request.comment and thread_holding(threads, request.comment)
    prompt = paragraphs(
        describe_change(context),
        diff,
        await record_section(context),
        thread_section("The thread that it was asked in", public(thread), us) if thread else "",
        f"## The maintainer's question\n\n{request.text}",
    )
    instructions = prompt_file("workers.conversation", "ask")
    result = await take_turn(context, "review", "read", Reply, instructions=instructions, prompt=prompt)
    answer = result.answer.answer if result.answer else result.text
    if not answer.strip():
        raise NeedsPerson("The agent gave no answer.")
    return Done("done", Status(prose(answer, MAX_ANSWER_CHARS)), note="Answered a question.")
