"""What the model says in a review's turns, and what the bot then shows."""

import pytest

from tests.world import FIXED

one_forge = pytest.mark.parametrize("world", ["github"], indirect=True)
"""For a story in which the forge plays no part of its own."""

FIND, REFUTE, JUDGE = "Review the diff below", "Try to refute", "Judge each against the code"

ROWS = """\
def last(rows):
    return rows[len(rows)]


def mean(rows):
    return sum(rows) / len(rows)
"""
MENDED = ROWS.replace("rows[len(rows)]", "rows[-1]")
HARMLESS = {"total.sh": FIXED}


def finding(**fields):
    return {
        "path": "rows.py",
        "line": 2,
        "quote": "return rows[len(rows)]",
        "severity": "major",
        "title": "Reads past the end",
        "body": "The last index is one less than the length.",
        **fields,
    }


def division(**fields):
    quote = "return sum(rows) / len(rows)"
    return finding(**{"line": 6, "quote": quote, "title": "Divides by zero", "body": "No rows.", **fields})


def will_find(world, *findings, refuted=(), when=FIND, hold=None, times=1, **answer):
    """With no findings, a clean turn."""
    world.model.will(when=when, answer={"findings": list(findings), **answer}, hold=hold, times=times)
    if findings:
        reasons = [{"finding": number, "reason": "Callers never do that."} for number in refuted]
        world.model.will(when=REFUTE, answer={"refuted": reasons})


def will_judge(world, *verdicts, when=JUDGE):
    """Each verdict is a word, or a word and a reply."""
    pairs = [(one, "") if isinstance(one, str) else one for one in verdicts]
    threads = [{"thread": n, "verdict": word, "reply": reply} for n, (word, reply) in enumerate(pairs, 1)]
    world.model.will(when=when, answer={"threads": threads})


def turns(world, kind):
    return [turn for turn in world.model.turns if kind in turn.system]


def summaries(change):
    return [comment.body for comment in change.bot_comments if comment.body.startswith("**Review of")]


async def review(world, change, words="", **options):
    """Asks for a review, and gives its one summary."""
    before = len(summaries(change))
    await world.say(change, f"review {words}".strip(), **options)
    [summary] = summaries(change)[before:]
    return summary


async def quiet_project(world, files=None, config=""):
    """Without CI, which a review does not wait for."""
    return await world.project(files, config=config, jobs={})


async def open_change(world, files=ROWS, *, config="", base=None, **options):
    await quiet_project(world, base, config)
    return await world.open_change({"rows.py": files} if isinstance(files, str) else files, **options)
