"""Runs a turn of any agent program: in the workspace, behind the model proxy, within the time allowed."""

import asyncio
import os
import time
from collections.abc import Mapping
from pathlib import Path

import aiohttp

from pipeline_worker.agents.answers import (
    BadAnswer,
    NoAnswer,
    answer_format,
    ask_again,
    is_optional,
    parse_answer,
)
from pipeline_worker.agents.endpoint import Endpoint
from pipeline_worker.agents.pricing import Tally, load_prices
from pipeline_worker.agents.programs.adapter import Adapter
from pipeline_worker.agents.programs.agy import Agy
from pipeline_worker.agents.programs.claude import Claude
from pipeline_worker.agents.programs.codex import Codex
from pipeline_worker.agents.programs.command import AnyCommand
from pipeline_worker.agents.programs.copilot import Copilot
from pipeline_worker.agents.programs.installed import Program, check_version, locate
from pipeline_worker.agents.programs.pi import LittleCoder, Pi
from pipeline_worker.agents.programs.run import ProgramRun
from pipeline_worker.agents.prompts import fit_prompt
from pipeline_worker.agents.protocol import Answer, Meter, Turn, TurnFailed, TurnResult
from pipeline_worker.errors import BadInput
from pipeline_worker.network import private_trust
from pipeline_worker.sandbox.protocol import Mode, Workspace
from pipeline_worker.settings.agents import AgentSettings
from pipeline_worker.text.wording import cut_middle, paragraphs

ADAPTERS: Mapping[str, type[Adapter]] = {
    "command": AnyCommand,
    "claude": Claude,
    "codex": Codex,
    "pi": Pi,
    "copilot": Copilot,
    "little-coder": LittleCoder,
    "agy": Agy,
}
QUOTED_CHARS = 20_000


class ProgramAgent:
    is_program = True

    def __init__(self, settings: AgentSettings, endpoint: Endpoint | None, caches: Path) -> None:
        self._settings = settings
        self._name = settings.name
        self._adapter = ADAPTERS[settings.name]()
        self._endpoint = endpoint if self._adapter.can_use_proxy else None
        self._model = self._endpoint.model if self._endpoint else settings.model
        self._cache = caches.absolute() / settings.name
        self._program: Program | None = None
        self._session: aiohttp.ClientSession | None = None
        self._preparing = asyncio.Lock()

    @property
    def label(self) -> str:
        # A command may or may not use the model that it is offered.
        model = self._model if self._adapter.needs_model else self._settings.model
        return f"{self._name} ({model})" if model else self._name

    def check(self, mode: Mode) -> None:
        self._check_mode(mode)
        self._find_program()

    async def warm(self) -> None:
        await self._prepare()

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def run(self, turn: Turn[Answer], workspace: Workspace, meter: Meter) -> TurnResult[Answer]:
        self._check_mode(workspace.mode)
        program, session = await self._prepare()
        await meter.admit()
        await self._refuse_planted(workspace)
        started = time.monotonic()
        tally = Tally(meter, self._settings.max_requests, turn.log)
        run = ProgramRun(
            self._name,
            self._adapter,
            program,
            self._model,
            self._endpoint,
            self._cache,
            session,
            workspace,
            tally,
        )
        system = paragraphs(turn.system, answer_format(turn.answer))
        cap = self._settings.max_prompt_chars
        prompt = fit_prompt(system, turn.prompt, cap)
        report = await run.once(turn, system, prompt, started)
        try:
            answer = self._read(turn, report.text)
        except BadAnswer as problem:
            said = cut_middle(report.text, cap // 4 if cap else QUOTED_CHARS)
            again = paragraphs(
                f"You have done this task, so change nothing more. You said:\n{said}",
                ask_again(turn.answer, problem),
            )
            shorter = fit_prompt(system + again, turn.prompt, cap)
            report = await run.once(turn, system, paragraphs(shorter, again), started)
            try:
                answer = self._read(turn, report.text)
            except BadAnswer:
                answer = None
        return TurnResult(answer, report.text, truncated=prompt != turn.prompt)

    def _read(self, turn: Turn[Answer], text: str) -> Answer | None:
        try:
            return parse_answer(turn.answer, text)
        except NoAnswer:
            # A plain script has nothing to add, and running it twice would edit twice.
            if self._name == "command" and is_optional(turn.answer):
                return None
            raise

    def _check_mode(self, mode: Mode) -> None:
        if mode == "no-execution":
            raise BadInput(
                f"The {self._name} agent is a program, and none runs without a sandbox. "
                "Set PIPELINE_WORKER_AGENT__NAME=builtin, or install bubblewrap and allow it user namespaces."
            )
        if mode == "bubblewrap" and not self._adapter.can_use_proxy:
            raise BadInput(
                f"{self._name} works only with your own login, which the sandbox hides. Choose another agent."
            )
        if mode == "bubblewrap" and self._adapter.needs_model and self._endpoint is None:
            raise BadInput(
                f"{self._name} cannot use a login inside the sandbox. Give it a key with ANTHROPIC_API_KEY, "
                "OPENAI_API_KEY or PIPELINE_WORKER_AGENT__API_KEY, to match its model."
            )

    def _find_program(self) -> Program:
        if self._program is None:
            argv = self._settings.command if self._name == "command" else [self._settings.path or self._name]
            program = locate(argv, self._adapter)
            check_version(self._name, program, self._adapter, self._cache)
            self._program = program
        return self._program

    async def _prepare(self) -> tuple[Program, aiohttp.ClientSession]:
        async with self._preparing:
            program = self._program or await asyncio.to_thread(self._find_program)
            if self._session is None:
                if self._endpoint:
                    await asyncio.to_thread(load_prices, self._endpoint)
                timeout = aiohttp.ClientTimeout(sock_connect=5)
                self._session = aiohttp.ClientSession(
                    connector=aiohttp.TCPConnector(ssl=private_trust() or True),
                    timeout=timeout,
                    cookie_jar=aiohttp.DummyCookieJar(),
                )
            return program, self._session

    async def _refuse_planted(self, workspace: Workspace) -> None:
        for name in self._adapter.planted:
            if os.path.lexists(await workspace.path() / name):
                raise TurnFailed(
                    f"{self._name} might run what this repository has in {name}, so it was not started. "
                    "Choose another agent for this repository."
                )
