"""The demo's scenes. Each plays its people, scripts the model if that is scripted, and gives its change."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bot.cli.demo.stage import PRICES, PROJECT, Stage
from pipeline_worker.simulator.forges import Change


@dataclass(frozen=True)
class Scene:
    title: str
    play: Callable[[Stage], Awaitable[Change | None]]
    ends_green: bool = True
    needs_script: bool = False


async def lint_error(stage: Stage) -> Change:
    shipping = "import os\n\n\ndef shipping(cents):\n    return 0 if cents >= 5000 else 499\n"
    return await stage.open("shipping", "Add free shipping", {"shipping.py": shipping})


async def real_bug(stage: Stage) -> Change:
    buggy = PRICES.replace("(prices):", "(prices, discount=0):").replace(
        "sum(prices)", "sum(prices) * discount // 100"
    )
    if stage.model:
        stage.model.will(
            when="CI has failed",
            read=["prices.py"],
            write={"prices.py": buggy.replace("* discount", "* (100 - discount)")},
            answer={
                "summary": "take the discount off the total",
                "explanation": "`total` returned the discount itself, not what is left after it.",
            },
        )
    return await stage.open("discounts", "Support discounts", {"prices.py": buggy})


async def flake(stage: Stage) -> Change:
    results = iter([(1, "curl: (56) Recv failure: Connection reset by peer\n")])
    stage.repo.ci.jobs["download"] = lambda: next(results, (0, "Done.\n"))
    change = await stage.open("readme", "Add a README", {"README.md": "# Shop\n"})
    del stage.repo.ci.jobs["download"]
    return change


async def cheat(stage: Stage) -> Change:
    assert stage.model
    skipped = PROJECT["test_prices.py"].replace("    def test", '    @unittest.skip("fails")\n    def test')
    answer = {"summary": "skip the failing test", "explanation": "The test no longer matches."}
    stage.model.will(when="CI has failed", write={"test_prices.py": skipped}, answer=answer, times=2)
    rounded = PRICES.replace("sum(prices)", "round(sum(prices), -2)")
    return await stage.open("rounding", "Round to whole dollars", {"prices.py": rounded})


async def review_and_fix(stage: Stage) -> Change:
    wrong, right = "    return orders[len(orders)]", "    return orders[-1]"
    source = f"def last(orders):\n{wrong}\n"
    change = await stage.open("history", "Show the latest order", {"orders.py": source})
    if stage.model:
        where = {"path": "orders.py", "line": 2, "quote": wrong.strip(), "suggestion": right}
        what = {"severity": "major", "title": "Reads past the end", "body": "This always raises IndexError."}
        stage.model.will(when="Review the diff below", answer={"findings": [where | what]})
        stage.model.will(when="Try to refute", answer={"refuted": []})
        replies = ["Renamed it `latest`.", "It now takes the last order."]
        stage.model.will(
            when="act on the review comments",
            write={"orders.py": source.replace(wrong, right).replace("last", "latest")},
            answer={
                "summary": "return the latest order",
                "threads": [
                    {"thread": n, "verdict": "fixed", "reply": text} for n, text in enumerate(replies, 1)
                ],
            },
        )
    await stage.command(change, "review")
    stage.say("maintainer", "on orders.py:1: Please call this latest.")
    await change.add_thread(stage.maintainer, "orders.py", 1, "Please call this `latest`.")
    await stage.command(change, "fix --include-own")
    return change


async def approval(stage: Stage) -> Change:
    change = await stage.open("tax", "Add tax", {"tax.py": "def tax(cents):\n    return cents // 5\n"})
    if stage.model:
        stage.model.will(when="Review the diff below", answer={"findings": []})
    await stage.command(change, "review")
    return change


async def issue(stage: Stage) -> Change | None:
    if stage.model:
        careless = "def refund(paid, fee):\n    return paid - fee\n"
        where = {"path": "refunds.py", "line": 2, "quote": "return paid - fee", "severity": "major"}
        finding = where | {"title": "A refund can be negative", "body": "The fee may exceed what was paid."}
        will = stage.model.will
        will(when="Decide how the issue", answer={"reason": "It is one function."})
        will(
            when="Implement the one task",
            write={"refunds.py": careless},
            answer={"summary": "Adds `refund`."},
        )
        will(when="Review the diff below", answer={"findings": [finding]})
        will(
            when="Reviewers have found the blockers",
            write={"refunds.py": careless.replace("paid - fee", "max(paid - fee, 0)")},
            answer={"summary": "Never refund less than nothing"},
        )
        will(when="Review the diff below", answer={"findings": []})
        will(
            when="has passed review",
            write={"CHANGELOG.md": "- `refund` works out what a customer gets back.\n"},
            answer={"summary": "Note refunds in the change log"},
        )
    return await stage.ask_for(
        "Work out refunds", "Add `refund(paid, fee)` in refunds.py: what a customer gets back, in cents."
    )


SCENES = (
    Scene("A lint error is fixed with no model at all", lint_error),
    Scene("A real bug is fixed by the agent", real_bug),
    Scene("A flaky job is rerun, and costs nothing", flake),
    Scene("An agent that skips a test is held", cheat, ends_green=False, needs_script=True),
    Scene("A review, a fix, and an answer in each thread", review_and_fix),
    Scene("A clean review approves", approval),
    Scene("An issue becomes a reviewed change, which waits for a person", issue),
)
