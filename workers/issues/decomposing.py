"""Whether an issue is one change, several, or not yet clear."""

from typing import Self

from pydantic import BaseModel, Field, model_validator

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.engine.graphs import cycle_in
from pipeline_worker.errors import NeedsPerson
from pipeline_worker.model import Value
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.issues import messages
from workers.issues.display import call_people
from workers.issues.reading import SAID, material, unheard, waiting
from workers.issues.values import Spoken, Stage
from workers.steps.agent import take_turn
from workers.steps.sections import prompt_file

MOST_CHILDREN = 10
MAX_PROSE_QUESTION = 1000


class PartAnswer(BaseModel):
    title: str = Field(min_length=1)
    body: str = Field("", description="All that somebody needs to make this part, and how to tell it works.")
    depends_on: list[int] = Field([], description="Parts that must merge first, by position from 1.")


class Decision(BaseModel):
    question: str = Field("", description="Only if you cannot go on without a person's answer.")
    children: list[PartAnswer] = Field([], max_length=MOST_CHILDREN, description="Only for a split.")
    reason: str = Field("", description="One sentence: why this is one change, or why these parts.")

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        graph = {number: part.depends_on for number, part in enumerate(self.children, 1)}
        if any(other not in graph for others in graph.values() for other in others):
            raise ValueError(f"depends_on takes positions from 1 to {len(graph)}")
        if cycle_in(graph):
            raise ValueError("the children depend on each other in a cycle")
        return self


class Part(Value):
    title: str
    body: str
    after: tuple[int, ...]
    """Positions from 1."""


class Split(Value):
    parts: tuple[Part, ...]


@action("decompose-issue", "single", "split", "unclear", slow=True)
async def decompose_issue(context: Context, arguments: Arguments) -> Done:
    """Has an agent say whether the issue is one change, several, or unclear."""
    settings, (text, heard) = context.config.issues, await material(context)
    room = (
        f"Split it into at most {settings.children} children."
        if settings.children > 1
        else "Do not split it."
    )
    limits = f"## Limits\n\nOne change may add {settings.added_lines:,} lines. {room}"
    instructions, prompt = prompt_file("workers.issues", "decompose"), paragraphs(text, limits)
    result = await take_turn(context, "decompose", "read", Decision, instructions=instructions, prompt=prompt)
    decision = result.answer or _from_prose(result.text)
    if decision.question.strip():
        return Done("unclear", heard, Spoken(decision.question), note="The issue leaves a question open.")
    count = len(decision.children)
    if count < 2 or settings.children < 2:
        return Done("single", heard, note="It is one change.")
    if count > settings.children:
        raise NeedsPerson(
            f"The agent split this into {count} issues, and `issues.children` allows {settings.children}. "
            "Narrow the issue in a comment, or raise the limit."
        )
    parts = tuple(Part(one.title, one.body, tuple(sorted({*one.depends_on}))) for one in decision.children)
    return Done("split", heard, Split(parts), note=f"It splits into {count} issues.")


def _from_prose(text: str) -> Decision:
    """An agent that gives no JSON can still ask. A split that it could not get right is not one change."""
    words = text.strip()
    if '"children"' in words:
        raise NeedsPerson(
            f"The agent proposed a split that I cannot use. It needs at most {MOST_CHILDREN} children, each "
            "with a title, whose dependencies form no cycle."
        )
    return Decision(question=words if words.endswith("?") and len(words) <= MAX_PROSE_QUESTION else "")


def said_key(context: Context) -> str:
    return f"{SAID}{context.run.id}:{len(context.all(Spoken))}:{context.run.resumes}"


@action("await-answer", "before", "midway")
async def await_answer(context: Context, arguments: Arguments) -> Done | Wait:
    """Posts the open question, and waits for a reply by somebody with write access."""
    await call_people(context, said_key(context), messages.question(context.need(Spoken).text))
    if replies := await unheard(context):
        when = "before" if (stage := context.note(Stage)) and stage.name == "decomposing" else "midway"
        return Done(when, note=f"{replies[-1].author.login} has answered.")
    return waiting(context, messages.AWAITING_ANSWER)
