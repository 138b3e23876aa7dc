"""The built-in agent. Its loop runs in the worker, which holds the key; its commands run in the sandbox."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from pipeline_worker.agents.endpoint import Endpoint
from pipeline_worker.agents.pricing import Tally, load_prices
from pipeline_worker.agents.prompts import fit_prompt
from pipeline_worker.agents.protocol import Answer, Meter, Turn, TurnResult, out_of_time
from pipeline_worker.sandbox.protocol import Mode, Workspace
from pipeline_worker.settings.agents import AgentSettings
from pipeline_worker.text.wording import paragraphs

if TYPE_CHECKING:
    from pipeline_worker.agents.builtin.client import ModelClient

TOOL_OUTPUT_CHARS = 40_000


class BuiltinAgent:
    is_program = False

    def __init__(self, settings: AgentSettings, endpoint: Endpoint) -> None:
        self._settings = settings
        self._endpoint = endpoint
        self._client: ModelClient | None = None
        self._loading = asyncio.Lock()

    @property
    def label(self) -> str:
        return f"built-in agent ({self._endpoint.model})"

    def check(self, mode: Mode) -> None:
        """It works in every mode."""

    async def warm(self) -> None:
        await self._connect()

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    async def run(self, turn: Turn[Answer], workspace: Workspace, meter: Meter) -> TurnResult[Answer]:
        client = await self._connect()
        from pipeline_worker.agents.builtin.conversation import Conversation
        from pipeline_worker.agents.builtin.tools import Toolbox

        cap = self._settings.max_prompt_chars
        output_limit = min(TOOL_OUTPUT_CHARS, cap // 2) if cap else TOOL_OUTPUT_CHARS
        toolbox = Toolbox(workspace, turn.access, turn.attachments, output_limit)
        tally = Tally(meter, self._settings.max_requests, turn.log)
        conversation = Conversation(client, toolbox, turn, tally, self._settings.native_tools)
        system = paragraphs(turn.system, conversation.guide)
        prompt = fit_prompt(system + toolbox.attachment_note, turn.prompt, cap)
        try:
            async with asyncio.timeout(turn.timeout) as clock:
                answer = await conversation.hold(system, paragraphs(prompt, toolbox.attachment_note))
        except TimeoutError:
            if clock.expired():
                raise out_of_time(turn.timeout) from None
            raise
        return TurnResult(answer, conversation.text, truncated=prompt != turn.prompt)

    async def _connect(self) -> "ModelClient":
        async with self._loading:
            if self._client is None:
                self._client = await asyncio.to_thread(self._load)
            return self._client

    def _load(self) -> "ModelClient":
        """Seconds of imports, so it runs in a thread."""
        from pipeline_worker.agents.builtin.client import ModelClient, rehearse

        import_module("pipeline_worker.agents.builtin.conversation")
        load_prices(self._endpoint)
        rehearse(self._endpoint)
        return ModelClient(self._endpoint)
