"""One turn of the built-in agent: ask the model, run its tool calls, and repeat until it answers."""

import asyncio
from dataclasses import replace
from functools import cache
from typing import Generic

from pydantic import BaseModel
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from pipeline_worker.agents.answers import BadAnswer, Prose, ask_again, parse_answer, validate
from pipeline_worker.agents.builtin.client import ContextFull, ModelClient
from pipeline_worker.agents.builtin.tools import Toolbox
from pipeline_worker.agents.builtin.written_calls import constrained, manual, written_call
from pipeline_worker.agents.pricing import Tally, estimate, price
from pipeline_worker.agents.protocol import Answer, Turn, Usage
from pipeline_worker.text.wording import paragraphs

ANSWER_TOOL = "give_answer"
GUIDE = (
    "Paths are relative to the root of the repository's checkout. Nobody can answer questions. "
    f"Files change only through your tool calls. When you are done, call {ANSWER_TOOL}."
)
TOGETHER = "Make independent tool calls together."
RESULT = "Result of "
FORGOTTEN = "[This output was dropped to make room. Call the tool again if you need it.]"
LAST_REQUEST = "You have no tool calls left. Give your answer now, and say what is unfinished."


@cache
def _definition(name: str, arguments: type[BaseModel], description: str = "") -> ToolDefinition:
    schema = arguments.model_json_schema()
    docstring = schema.pop("description", "")
    return ToolDefinition(
        name=name, description=description or docstring, parameters_json_schema=schema, strict=False
    )


class Conversation(Generic[Answer]):
    def __init__(
        self, client: ModelClient, toolbox: Toolbox, turn: Turn[Answer], tally: Tally, native_tools: bool
    ) -> None:
        self._client = client
        self._toolbox = toolbox
        self._shape = turn.answer
        self._tally = tally
        self._messages: list[ModelMessage] = []
        tools = [_definition(tool.name, tool) for tool in toolbox.tools]
        tools.append(_definition(ANSWER_TOOL, turn.answer, "Give your answer. This ends your turn."))
        self._offer = ModelRequestParameters(function_tools=tools) if native_tools else constrained(tools)
        self.guide = paragraphs(GUIDE, TOGETHER if native_tools else manual(tools))
        self.text = ""
        self.transcript = turn.log.entries
        self._watch = turn.log.watch

    async def hold(self, system: str, prompt: str) -> Answer | None:
        prompt = prompt.encode(errors="replace").decode()  # File names need not be UTF-8.
        self.transcript += [f"[system]\n{system}", f"[prompt]\n{prompt}"]
        parts: list[ModelRequestPart] = [SystemPromptPart(system), UserPromptPart(prompt)]
        asked_again = False
        while True:
            response = await self._send(parts)
            calls = response.tool_calls or written_call(self.text)
            result = _result if response.tool_calls else _written_result
            parts = [result(call, await self._call(call)) for call in calls if call.tool_name != ANSWER_TOOL]
            answers = [call for call in calls if call.tool_name == ANSWER_TOOL]
            if parts:
                # An answer given beside other calls was written before their results were known.
                parts += [result(call, "Not taken. Give it alone, as your last call.") for call in answers]
                continue
            try:
                return self._answer(answers)
            except BadAnswer as problem:
                if asked_again:
                    return None
                asked_again, request = True, ask_again(self._shape, problem)
                self.transcript.append(f"[prompt]\n{request}")
                parts = [result(call, request) for call in answers] or [UserPromptPart(request)]

    def _answer(self, calls: list[ToolCallPart]) -> Answer:
        if not calls:
            return parse_answer(self._shape, self.text)
        document = calls[-1].args_as_json_str()
        self.transcript.append(f"[answer]\n{document}")
        self.text = self.text or document
        if len(calls) > 1:
            raise BadAnswer("you gave several. Give exactly one.")
        answer = validate(self._shape, document)
        if self._watch and isinstance(answer, Prose):
            self._watch(answer.text)
        return answer

    async def _call(self, call: ToolCallPart) -> str:
        arguments = call.args_as_json_str()
        output = await self._toolbox.call(call.tool_name, arguments)
        self.transcript.append(f"[{call.tool_name}] {arguments}\n{output}")
        return output

    async def _send(self, parts: list[ModelRequestPart]) -> ModelResponse:
        await self._tally.admit()
        if self._tally.requests_left == 0:
            parts = [*parts, UserPromptPart(LAST_REQUEST)]
        self._messages.append(ModelRequest(parts))
        try:
            response = await self._request()
        except ContextFull:
            if not self._forget_old_output():
                raise
            response = await self._request()
        self._messages.append(response)
        self.text = response.text or ""
        if self.text:
            self.transcript.append(f"[model]\n{self.text}")
            if self._watch:
                self._watch(self.text)
        usage = price(self._client.endpoint, response.usage)
        await self._tally.charge(usage if usage.tokens else self._estimate(len(str(response.parts))))
        return response

    async def _request(self) -> ModelResponse:
        try:
            return await self._client.request(self._messages, self._offer)
        except asyncio.CancelledError:
            # A timeout, a `stop` or a newer push. The provider bills the request all the same.
            await self._tally.charge(self._estimate(0))
            raise

    def _estimate(self, received_chars: int) -> Usage:
        return estimate(self._client.endpoint, sum(map(len, self.transcript)), received_chars)

    def _forget_old_output(self) -> bool:
        """Drops all tool output but the newest. Returns whether that freed anything."""
        before = list(self._messages)
        for index, message in enumerate(before[1:-1], 1):
            if isinstance(message, ModelRequest):
                self._messages[index] = replace(message, parts=[_forgotten(part) for part in message.parts])
        return self._messages != before


def _written_result(call: ToolCallPart, output: str) -> ModelRequestPart:
    return UserPromptPart(f"{RESULT}{call.tool_name}:\n{output}")


def _result(call: ToolCallPart, output: str) -> ModelRequestPart:
    return ToolReturnPart(call.tool_name, output, call.tool_call_id)


def _forgotten(part: ModelRequestPart) -> ModelRequestPart:
    if isinstance(part, ToolReturnPart) and len(str(part.content)) > len(FORGOTTEN):
        return ToolReturnPart(part.tool_name, FORGOTTEN, part.tool_call_id)
    if isinstance(part, UserPromptPart) and str(part.content).startswith(RESULT):
        return replace(part, content=FORGOTTEN)
    return part
