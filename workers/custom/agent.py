"""The `agent` action: one turn on a prompt of the user's own."""

from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from pipeline_worker.agents.answers import Prose
from pipeline_worker.agents.protocol import TurnFailed
from pipeline_worker.agents.roster import Choice
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.settings.section import AnyCase
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.custom.edits import COLLIDED, Bench, bench_for, title_of
from workers.custom.markers import Marker, check_pattern, instructions
from workers.custom.outputs import notes_for, say
from workers.custom.templates import Template, placeholders, render
from workers.local.values import in_place
from workers.steps.agent import take_turn
from workers.steps.sections import section

StepAccess = Annotated[Literal["read", "edit", "full", "write"], AnyCase]
ACCESS = "`read` files; also `edit` them; `full` (or `write`) also runs commands."
ORDERS = "What follows is a maintainer's instructions."
IN_PLACE = "You are in their own folder, where nothing is committed for you. Use git if they say so."


class Pattern(Arguments):
    use_regex: bool = Field(False, description="Take the pattern as a regular expression.")
    pattern: str = Field(description="What the agent is asked to print.")

    @field_validator("pattern")
    @classmethod
    def _check(cls, pattern: str, info: ValidationInfo) -> str:
        return check_pattern(pattern, info.data.get("use_regex", False))

    @property
    def marker(self) -> Marker:
        return Marker(self.pattern, self.use_regex)


class AgentArguments(Arguments):
    prompt: Template = Field(min_length=1, description="What to do.")
    agent: str = Field("", description="A kind such as `claude`, or one of the operator's `agents`.")
    model: str = Field("", description="Another model than the agent's own.")
    access: StepAccess = Field("full", description=ACCESS)
    timeout_secs: float | None = Field(None, gt=0, description="Up to the operator's limit for a turn.")
    success: Pattern | None = Field(None, description="Without this in its answer, the step has `failed`.")
    more: Pattern | None = Field(None, description="With this in its answer, the step is `continued`.")
    carry_notes: bool = Field(True, description="Give a `continued` answer to the step that it leads to.")


@action("agent", "changed", "unchanged", slow=True, passing=2, failing=("failed", "continued"))
async def agent(context: Context, arguments: AgentArguments) -> Done:
    """One turn of an agent. Its answer is the step's output, and its edits become a commit."""
    success, more = (one.marker if one else None for one in (arguments.success, arguments.more))
    closing = instructions(success, more)
    prompt = paragraphs(await _prompt(context, arguments.prompt), "\n".join(closing))
    async with bench_for(context, writes=arguments.access != "read") as bench:
        try:
            text = await _turn(bench, arguments, prompt)
        except TurnFailed as failure:
            return Done("failed", await say(context, str(failure), carried=False), note=str(failure))
        if arguments.access != "read" and not await bench.keep(title_of(context)):
            return Done("failed", await say(context, COLLIDED, carried=False), note=COLLIDED)
    own_words = text
    for line in closing:  # an agent that repeats its instructions has not yet followed them
        own_words = own_words.replace(line, "")
    if more and more.is_in(own_words):
        said = await say(context, text, carried=arguments.carry_notes)
        return Done("continued", said, note=f"The agent said “{more.pattern}”.")
    if success and not success.is_in(own_words):
        retried = context.run.workflow.after(context.run.workflow.step(context.run.step), "failed")
        said = await say(context, text, carried=retried != context.run.step)
        return Done("failed", said, note=f"The agent did not say “{success.pattern}”.")
    said = await say(context, text, marker=success.pattern if success else "")
    note = f"The agent said “{success.pattern}”." if success else ""
    return Done("changed" if bench.changed else "unchanged", said, note=note)


async def _prompt(context: Context, template: str) -> str:
    prompt = (await render(context, template, mention_files=True)).strip()
    if any(found["name"] == "notes" for found in placeholders(template)):
        return prompt
    return paragraphs(prompt, section("Notes on why this step has come up", await notes_for(context)))


async def _turn(bench: Bench, arguments: AgentArguments, prompt: str) -> str:
    result = await take_turn(
        bench.context,
        "implement",
        "full" if arguments.access == "write" else arguments.access,
        Prose,
        instructions=paragraphs(ORDERS, IN_PLACE * in_place(bench.context)),
        prompt=prompt,
        paths=None if bench.context.subject.number else (),
        choice=Choice(arguments.agent, arguments.model),
        seconds=arguments.timeout_secs,
        commit=bench.start,
    )
    return (result.answer and result.answer.text) or result.text
