from contextlib import AsyncExitStack

import pytest
from pydantic import BaseModel

from pipeline_worker.agents import Agents
from pipeline_worker.agents.protocol import Turn, TurnLog, Usage
from pipeline_worker.errors import BudgetSpent
from pipeline_worker.sandbox import Sandbox
from pipeline_worker.settings import Settings
from pipeline_worker.simulator.model import scripted_model
from tests.git.origin import cache, clone, origin
from tests.sandbox.index import start_index

__all__ = ["cache", "clone", "origin", "start_index"]

BUGGY = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
DONE = {"summary": "Fixed the sign."}


class Fix(BaseModel):
    summary: str


class Budget:
    def __init__(self):
        self.tokens = 10**9
        self.charges = []

    @property
    def spent(self):
        return sum(self.charges, Usage())

    async def admit(self):
        if self.spent.tokens >= self.tokens:
            raise BudgetSpent("The budget is spent.")

    async def charge(self, usage):
        self.charges.append(usage)


class Bench:
    """An agent, a real checkout and the scripted model."""

    def __init__(self, stack, model, origin, clone, need, data_dir):
        self.stack, self.model, self.origin, self.clone, self.need = stack, model, origin, clone, need
        self.data_dir = data_dir
        self.budget = Budget()

    async def start(self, name="builtin", mode="no-execution", files=None, keyed=True, **overrides):
        environment = self.model.environment(name) if keyed else {"NAME": name}
        agent = {key.split("__")[-1].lower(): value for key, value in environment.items()} | overrides
        if mode == "bubblewrap":
            self.need("bwrap")
        confinement = {"mode": "auto" if mode == "unconfined" else mode}
        settings = Settings(data_dir=self.data_dir, agent=agent, sandbox=confinement)
        sandbox = await Sandbox.create(settings, unconfined=mode == "unconfined")
        commit = self.origin.commit({"calc.py": BUGGY, **(files or {})})
        self.workspace = await self.stack.enter_async_context(sandbox.workspace(self.clone, commit))
        self.agents = await self.stack.enter_async_context(Agents(settings))

    async def turn(self, access="full", answer=Fix, prompt="CI is red.", timeout=90, **more):
        self.log = TurnLog()
        turn = Turn("You repair code.", prompt, access, answer, timeout, log=self.log, **more)
        return await self.agents.for_role("fix").run(turn, self.workspace, self.budget)

    async def file(self, name):
        path = await self.workspace.path() / name
        return path.read_bytes() if path.exists() else None


@pytest.fixture
async def model():
    async with scripted_model() as model:
        yield model


@pytest.fixture(scope="session")
def data_dir(tmp_path_factory):
    """Shared, so that copilot unpacks itself only once."""
    return tmp_path_factory.mktemp("data")


@pytest.fixture
async def bench(model, origin, clone, need, data_dir):
    async with AsyncExitStack() as stack:
        yield Bench(stack, model, origin, clone, need, data_dir)
