"""The ledger, on both stores."""

import asyncio
from dataclasses import replace

import pytest

from pipeline_worker.agents.protocol import Usage
from pipeline_worker.errors import BudgetSpent, RetryLater
from pipeline_worker.model import Repo
from pipeline_worker.store import ledger as ledger_module
from pipeline_worker.store.ledger import Allowance, Budget

REPO = Repo("github", 1, "acme/shop")


@pytest.fixture
def ledger(storage, monkeypatch):
    monkeypatch.setattr(ledger_module, "ASK_EVERY", 0.001)
    return storage.ledger


def allowance(name="one", run=(5, 20), repository=(50, 50), overall=(200, 200), repo=REPO):
    budgets = {"run": Budget(*run), "repository": Budget(*repository), "overall": Budget(*overall)}
    return Allowance(name, repo, budgets, tokens_per_dollar=1000)


async def spend(ledger, allowed, dollars, holder="", unpriced=0, seconds=60):
    async with ledger.turn(allowed, holder or allowed.run, seconds) as meter:
        await meter.charge(Usage(1, 1, dollars, unpriced))
        await meter.admit()


async def test_the_overall_budget_is_shared_by_all_repositories(ledger):
    await spend(ledger, allowance(overall=(1, 1)), 0.75)

    with pytest.raises(BudgetSpent, match=r"overall daily budget \(\$1.00\)"):
        await spend(ledger, allowance("two", overall=(1, 1), repo=Repo("gitlab", 2, "b/c")), 0.25)
    assert await ledger.spent("two") == Usage(1, 1, 0.25)


async def test_a_model_with_no_known_price_is_capped_by_tokens(ledger):
    with pytest.raises(BudgetSpent, match="5,000 tokens"):
        await spend(ledger, allowance(), 0, unpriced=5000)


async def test_continue_grants_as_much_again_however_far_the_budget_was_passed_up_to_the_cap(ledger):
    first = allowance(run=(1, 4))
    with pytest.raises(BudgetSpent, match=r"\(\$1.00\) is spent. Going on grants \$1.00 more"):
        await spend(ledger, first, 2.5)

    await spend(ledger, replace(first, resumes=1), 0.75)
    with pytest.raises(BudgetSpent, match=r"\(\$3.50\) is spent. Going on grants \$0.25 more"):
        await spend(ledger, replace(first, resumes=1), 0.5)
    with pytest.raises(BudgetSpent, match=r"\(\$4.00\).*run_cap"):
        await spend(ledger, replace(first, resumes=2), 0.25)
    with pytest.raises(BudgetSpent, match="run_cap"):
        await spend(ledger, replace(first, resumes=3), 1)
    assert (await ledger.spent("one")).dollars == 4


async def test_continue_raises_no_budget_that_had_not_stopped_the_run(ledger):
    with pytest.raises(BudgetSpent, match=r"repository's daily budget \(\$1.00\)"):
        await spend(ledger, replace(allowance(repository=(1, 50)), resumes=3), 1)


async def test_one_continue_renews_every_spent_budget_and_a_hopeless_one_is_named_first(ledger):
    both = allowance(run=(1, 3), repository=(1, 50))
    with pytest.raises(BudgetSpent):
        await spend(ledger, both, 1)

    await spend(ledger, replace(both, resumes=1), 0.5)
    with pytest.raises(BudgetSpent, match="run_cap"):
        await spend(ledger, replace(both, resumes=1), 2)


@pytest.mark.parametrize("scope", ["run", "repository", "overall"])
async def test_turns_take_the_last_of_a_budget_one_after_another(ledger, scope):
    allowed = allowance(**{scope: (5, 5)})
    await spend(ledger, allowed, 4.5)

    ends = await asyncio.gather(
        *(spend(ledger, allowed, 0.25, f"one.{child}") for child in range(8)), return_exceptions=True
    )

    assert (await ledger.spent("one")).dollars == 5
    assert sorted(type(end).__name__ for end in ends) == ["BudgetSpent"] * 7 + ["NoneType"]


async def test_a_dead_workers_reservation_passes_to_its_run_or_lapses(ledger, clock):
    one, two = (allowance(name, repository=(0.6, 0.6)) for name in ("one", "two"))

    async with ledger.turn(one, "one", 60):
        with pytest.raises(RetryLater):
            await spend(ledger, two, 0, seconds=-1)
        await spend(ledger, one, 0, seconds=-1)
    async with ledger.turn(one, "one", 60):
        clock[0] += 61
        await spend(ledger, two, 0, seconds=-1)
