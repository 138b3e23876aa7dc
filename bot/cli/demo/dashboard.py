"""`demo --open`: a pipeline to decide on, and the dashboard left running."""

import asyncio
import sys
import threading
import webbrowser

from bot.cli.demo.stage import Stage
from bot.web.access.sessions import operator_link
from pipeline_worker.simulator.model import ScriptedModel

REQUEST = "Add gift wrapping\n\nWrapping costs 150 cents an item, and never more than 500 cents an order."
TEST = """\
import unittest

from wrapping import wrapping


class Wrapping(unittest.TestCase):
    def test_each_item_costs(self):
        self.assertEqual(wrapping(2), 300)

    def test_an_order_is_capped(self):
        self.assertEqual(wrapping(9), 500)
"""
WRITES = {
    "test": {"test_wrapping.py": TEST},
    "implement": {"wrapping.py": "def wrapping(items):\n    return min(150 * items, 500)\n"},
}
REPORTS = {
    "plan": "Add `wrapping(items)` in wrapping.py. It is done when 2 items cost 300 cents and 9 cost 500.",
    "test": "Two tests: one for the price of an item, and one for the cap.",
    "implement": "`wrapping` takes the lower of the items' price and the cap.",
    "review": "The code does what was asked. A negative count would give a negative price.",
    "verify": "Both new tests pass, and so does the old one.",
    "remember": "One fact would have helped at the start.",
    "improve": "Ask at the plan stage what a bad count should do.",
}


async def leave_open(stage: Stage, url: str) -> None:
    """Until it is cancelled."""
    print("\nA pipeline waits for you at a gate")
    if stage.model:
        _script(stage.model)
    issue = await stage.repo.open_issue(stage.maintainer, "Gift wrapping", "Customers ask for it.")
    for words in (f"pipeline {REQUEST}", "approve"):
        stage.say("maintainer", f"@pipeline-worker {words}")
        await issue.comment(stage.maintainer, f"@pipeline-worker {words}")
        await stage.settle()
    link = await operator_link(stage.services.shelf, url)
    print(f"\nThe dashboard is running. This link works once, and Ctrl-C ends the demo:\n{link}", flush=True)
    if sys.stdout.isatty():
        # A browser in the terminal would not return until it is closed.
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
    await asyncio.Event().wait()


def _script(model: ScriptedModel) -> None:
    for name, report in REPORTS.items():
        facts = {"facts": ["Amounts are whole cents."]} if name == "remember" else {}
        model.will(
            when=f"Do the {name} stage now.",
            write=WRITES.get(name, {}),
            answer={"report": report, **facts},
            times=None,  # for whoever sends a stage back, or starts more work
        )
