"""What the demo's scenes play on: the sample project, its people, and the narration."""

import asyncio
import textwrap
import time
from dataclasses import dataclass, field

from pipeline_worker.forge.protocol import Dialect
from pipeline_worker.settings.issues import IssueLabels
from pipeline_worker.simulator.forges import Account, Change, Repository, SimulatedForge
from pipeline_worker.simulator.model import ScriptedModel
from pipeline_worker.simulator.quiet import is_quiet
from workers.services import Services

LINT = "ruff check --no-cache --select F ."
TEST = "python -B -m unittest -q"
JOBS = {"lint": LINT, "test": TEST}
PRICES = '''\
def total(prices):
    """The sum of an order, in cents."""
    return sum(prices)
'''
PROJECT = {
    "prices.py": PRICES,
    "test_prices.py": """\
import unittest

from prices import total


class Prices(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([250, 100]), 350)
""",
    ".gitignore": "__pycache__/\n",
    ".pipeline-worker.yml": f"""\
checks:
  - name: lint
    run: {LINT}
    autofix: ruff check --no-cache --select F --fix {{files}}
  - name: test
    run: {TEST}
""",
}


@dataclass
class Stage:
    forge: SimulatedForge
    repo: Repository
    services: Services
    model: ScriptedModel | None
    """None when the model is real."""
    author: Account
    maintainer: Account
    dialect: Dialect
    _began: float = field(default_factory=time.monotonic)
    _told: int = 0

    def say(self, who: str, text: str) -> None:
        line = textwrap.shorten(text.replace("`", "").replace("\n- ", " "), 100, placeholder="…")
        print(f"  {time.monotonic() - self._began:4.1f}s {who:<10} {line}", flush=True)

    def name(self, change: Change) -> str:
        return self.dialect.reference(change.number)

    async def open(self, branch: str, title: str, files: dict[str, str]) -> Change:
        change = await self.repo.open_change(self.author, branch, files, title=title)
        self.say("author", f'opens {self.name(change)}, "{title}"')
        await self.settle()
        return change

    async def ask_for(self, title: str, description: str) -> Change | None:
        """Gives the change that the issue has led to, if any."""
        label, known = IssueLabels().implement, len(self.repo.changes)
        issue = await self.repo.open_issue(self.maintainer, title, description, labels=[label])
        self.say("maintainer", f'opens issue #{issue.number}, "{title}", with the label {label}')
        await self.settle()
        return next(iter(self.repo.changes[known:]), None)

    async def command(self, change: Change, text: str) -> None:
        self.say("maintainer", f"@pipeline-worker {text}")
        await change.comment(self.maintainer, f"@pipeline-worker {text}")
        await self.settle()

    async def settle(self) -> None:
        """Narrate from the service's own journal until nothing is left to happen."""
        while True:
            quiet = await is_quiet(self.forge, self.services.lanes)
            entries = await self.services.journal.everything()
            for entry in entries[self._told :]:
                if entry.kind == "progress":
                    self.say("bot", entry.text)
            self._told = len(entries)
            if quiet:
                return
            await asyncio.sleep(0.05)
