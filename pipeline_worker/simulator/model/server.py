"""A model server that follows scripts, one for each whole turn of an agent."""

import asyncio
import json
import re
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web

from pipeline_worker.simulator.model.dialects import dialect_of
from pipeline_worker.simulator.model.exchange import Asked, Call, Json, Reply
from pipeline_worker.simulator.model.wires import WIRES

KEY = "scripted-model-dummy-key"
# Names whose prices are known.
MODEL = "gpt-4.1"
ANTHROPIC_MODEL = "claude-sonnet-4-5"

Answer = Json | str
Paths = Sequence[str] | Callable[[str], Sequence[str]]


@dataclass
class Script:
    when: str
    read: Paths
    write: Mapping[str, str | None]
    run: Sequence[str]
    calls: Sequence[tuple[str, Json]]
    answer: Answer | Callable[[str], Answer]
    hold: asyncio.Event | None
    tokens: int
    times: int | None


@dataclass
class SeenTurn:
    system: str
    prompt: str
    tools: list[str]
    model: str
    tool_results: list[str] = field(default_factory=list)
    follow_ups: list[str] = field(default_factory=list)
    """What the agent said later, such as a request to answer again."""
    requests: int = 0


class ScriptedModel:
    key = KEY

    def __init__(self) -> None:
        self.url = ""
        self.turns: list[SeenTurn] = []
        self.unexpected: list[SeenTurn] = []
        """Turns that no script matched."""
        self.requests: list[tuple[Mapping[str, str], Json]] = []
        """The headers and body of every request."""
        self._queued: list[Script] = []
        self._playing: list[Script] = []
        self._failures: deque[int] = deque()
        self._ids = count()
        self._news = asyncio.Event()

    def environment(self, agent: str = "builtin") -> dict[str, str]:
        """The settings that point an agent at this server."""
        anthropic = agent == "claude"
        return {
            "PIPELINE_WORKER_AGENT__NAME": agent,
            "PIPELINE_WORKER_AGENT__MODEL": ANTHROPIC_MODEL if anthropic else MODEL,
            "PIPELINE_WORKER_AGENT__BASE_URL": self.url if anthropic else f"{self.url}/v1",
            "PIPELINE_WORKER_AGENT__API_KEY": KEY,
        }

    def will(
        self,
        *,
        when: str = "",
        read: Paths = (),
        write: Mapping[str, str | None] | None = None,
        run: Sequence[str] = (),
        calls: Sequence[tuple[str, Json]] = (),
        answer: Answer | Callable[[str], Answer],
        hold: asyncio.Event | None = None,
        tokens: int = 1000,
        times: int | None = 1,
    ) -> None:
        """Script the next turn whose system prompt or prompt contains `when`.

        The model waits for `hold`, reads, writes (None deletes), runs, makes the raw tool `calls`, one
        request each, and answers. Each request costs `tokens`. A callable is given the prompt.
        """
        self._queued.append(Script(when, read, write or {}, run, calls, answer, hold, tokens, times))

    def will_fail(self, status: int, times: int = 1) -> None:
        """Fail the next requests. Agents try a 429 or a 5xx three times in all."""
        self._failures.extend([status] * times)

    async def turn_started(self, number: int = 1) -> SeenTurn:
        """Waits for the turn with this number, counted from one."""
        while len(self.turns) < number:
            self._news.clear()
            await self._news.wait()
        return self.turns[number - 1]

    async def handle(self, request: web.Request) -> web.Response:
        anthropic = request.path == "/v1/messages"
        header, expected = ("x-api-key", KEY) if anthropic else ("authorization", f"Bearer {KEY}")
        body = await request.json()
        self.requests.append((request.headers, body))
        if request.headers.get(header) != expected:
            return _error(401, "Incorrect API key.")
        if self._failures:
            return _error(self._failures.popleft(), "A scripted failure.")
        wire = WIRES[request.path]
        asked = wire.read(body)
        number = self._begin(asked) if asked.is_first else self._recognise(asked)
        if number is None:
            self.unexpected.append(SeenTurn(asked.system, asked.prompt, asked.tools, asked.model))
            return _error(400, "The scripted model has no script for this turn.")
        reply = await self._reply(number, asked)
        if not body.get("stream"):
            return web.json_response(wire.whole(reply))
        stream = "".join(map(_server_sent, wire.events(reply, body)))
        return web.Response(text=stream, content_type="text/event-stream")

    def _begin(self, asked: Asked) -> int | None:
        for script in self._queued:
            if script.times != 0 and (script.when in asked.system or script.when in asked.prompt):
                script.times = script.times and script.times - 1
                self._playing.append(script)
                self.turns.append(SeenTurn(asked.system, asked.prompt, asked.tools, asked.model))
                self._news.set()
                return len(self.turns) - 1
        return None

    def _recognise(self, asked: Asked) -> int | None:
        for call_id in asked.results:
            if found := re.match(r"call_(\d+)_", call_id):
                return int(found[1])
        return next(
            (n for n in reversed(range(len(self.turns))) if self.turns[n].prompt == asked.prompt), None
        )

    async def _reply(self, number: int, asked: Asked) -> Reply:
        script, turn = self._playing[number], self.turns[number]
        calls = _calls(script, asked)
        turn.requests += 1
        turn.tool_results = list(asked.results.values())[: len(calls)]
        turn.follow_ups = list(asked.results.values())[len(calls) :]
        turn.follow_ups += [text for texts in asked.user_texts[1:] for text in texts]
        if script.hold:
            await script.hold.wait()
        content: Call | str
        if len(asked.results) < len(calls):
            content = calls[len(asked.results)]
        else:
            answer = script.answer(turn.prompt) if callable(script.answer) else script.answer
            content = answer if isinstance(answer, str) else dialect_of(asked.tools).answer(answer)
        output_tokens = script.tokens // 10
        reply_id = f"call_{number}_{next(self._ids)}"
        return Reply(reply_id, asked.model, content, script.tokens - output_tokens, output_tokens)


@asynccontextmanager
async def scripted_model() -> AsyncIterator[ScriptedModel]:
    model = ScriptedModel()
    app = web.Application(client_max_size=32 * 2**20)
    app.add_routes(web.post(route, model.handle) for route in WIRES)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        model.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield model
    finally:
        await runner.cleanup()


def _calls(script: Script, asked: Asked) -> list[Call]:
    dialect = dialect_of(asked.tools)
    paths = script.read(asked.prompt) if callable(script.read) else script.read
    calls = [dialect.read(path) for path in paths]
    for path, content in script.write.items():
        calls += [dialect.delete(path)] if content is None else dialect.write(path, content)
    return calls + [dialect.run(command) for command in script.run] + [Call(*call) for call in script.calls]


def _server_sent(event: Json | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def _error(status: int, message: str) -> web.Response:
    error = {"type": "invalid_request_error" if status < 429 else "api_error", "message": message}
    return web.json_response(
        {"type": "error", "error": error}, status=status, headers={"retry-after-ms": "1"}
    )
