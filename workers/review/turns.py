"""A review's turns: how much one can be shown, and why one may not count."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Generic

from pipeline_worker.agents.answers import answer_format
from pipeline_worker.agents.prompts import LEAST_MATERIAL
from pipeline_worker.agents.protocol import Answer, TurnFailed, TurnResult
from pipeline_worker.agents.roster import Choice
from workers.context import Context
from workers.steps.agent import take_turn
from workers.steps.guidance import guidance
from workers.steps.sections import prompt_file

AGENT_PREAMBLE_CHARS = 300


@dataclass(frozen=True)
class Question(Generic[Answer]):
    prompt_name: str
    answer: type[Answer]

    @property
    def instructions(self) -> str:
        return prompt_file("workers.review", self.prompt_name)

    async def room(self, context: Context, paths: Collection[str], choice: Choice | None = None) -> int:
        """How many characters of material one turn about these files takes uncut."""
        wanted = context.config.review.turn_chars
        cap = context.services.agents.settings_for(
            "review", context.subject.repo.path, choice
        ).max_prompt_chars
        if cap is None:
            return wanted
        fixed = (
            prompt_file("workers.steps", "ground-rules"),
            self.instructions,
            answer_format(self.answer),
            await guidance(context, paths),
        )
        return min(wanted, max(cap - sum(map(len, fixed)) - AGENT_PREAMBLE_CHARS, LEAST_MATERIAL))

    async def ask(self, context: Context, prompt: str, paths: Collection[str]) -> Answer | str:
        """The answer, or why there is none to rely on. A spent budget is raised, and parks the run."""
        try:
            return reliable(await self.put(context, prompt, paths))
        except TurnFailed as failure:
            return str(failure)

    async def put(
        self, context: Context, prompt: str, paths: Collection[str], choice: Choice | None = None
    ) -> TurnResult[Answer]:
        return await take_turn(
            context,
            "review",
            "read",
            self.answer,
            instructions=self.instructions,
            prompt=prompt,
            paths=paths,
            choice=choice,
        )


def reliable(result: TurnResult[Answer]) -> Answer | str:
    """The answer, or why it is not one to rely on."""
    if result.truncated:
        return "The prompt was cut to the agent's `max_prompt_chars`. Raise it, or shorten the guidance."
    return result.answer or "The agent's answer was not in the form that I asked for."


async def put_prompt(context: Context, prompt: str) -> str:
    """Kept beside the run, which is saved after every step and must stay small."""
    return await context.services.records.put_blob(prompt.encode(errors="replace"))


async def get_prompt(context: Context, key: str) -> str:
    return (await context.services.records.blob(key)).decode()
