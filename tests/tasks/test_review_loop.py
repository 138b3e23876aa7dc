"""Reviewers, the fixer and the final verify, within their limits."""

import asyncio

from msgspec.structs import replace

from pipeline_worker.engine.run import Output
from pipeline_worker.store.lane import Signal, Subject
from tests.review.scripts import FIND, one_forge, turns
from tests.tasks.scripts import (
    FIX,
    answer_on,
    blocker,
    only_change,
    run_tasks,
    will_do,
    will_fix,
    will_review,
)
from workers.catalogue import bundled
from workers.tasks.values import Evidence, MorePasses, ReviewLoop, ReviewRules
from workers.values import Head

pytestmark = one_forge


async def test_a_blocker_is_fixed_and_rechecked_and_a_nit_goes_to_the_description(world):
    will_do(world, "hello", {"hello.txt": "hello\nworld\n"})
    will_review(world, blocker(), blocker("world", line=2, severity="minor", title="Could be warmer"))
    will_fix(world, {"hello.txt": "good day\nworld\n"})
    will_review(world, fixed=[1])
    report = answer_on(world, await run_tasks(world))

    change = only_change(world)
    assert [commit.title for commit in await change.commits()] == ["Add hello", "Be polite"]
    assert change.labels == ["hitl"]
    assert "Could be warmer" not in turns(world, FIX)[0].prompt
    assert "The fixer: fixed. Made it polite." in turns(world, FIND)[1].prompt
    assert "- Blockers per pass: pass1=1\n- Resolved: 1\n- Remaining: 0\n" in report
    assert "[hello.txt:2] Could be warmer" in report
    assert "[hello.txt:2] Could be warmer" in change.description


async def test_a_risky_change_gets_a_swarm_at_once_and_three_passes_and_eight_calls_are_the_most(world):
    together = asyncio.Event()
    will_do(world, "hello", {"hello.txt": "v0\n"})
    will_review(world, blocker("v0"), times=5, hold=together)
    for number in (1, 2, 3):
        will_fix(world, {"hello.txt": f"v{number}\n"})
        will_review(world, blocker(f"v{number}"), fixed=[1])
    hints = ["security", "database", "performance", "public API", "refactoring"]
    issue = await run_tasks(world, change_profile_hints=hints, pr_label_blocked="stuck", settle=False)
    await world.model.turn_started(6)
    together.set()
    await world.settle()

    report = answer_on(world, issue)
    assert (len(turns(world, FIX)), len(turns(world, FIND))) == (3, 8)
    assert (only_change(world).labels, only_change(world).draft) == (["stuck"], True)
    assert "Says v3 wrongly" in only_change(world).description
    assert "- Passes: 3 of 3\n- Swarm reviewers run: correctness, security, data," in report
    assert "pass1=1, pass2=1, pass3=1\n- Resolved: 3\n- Remaining: 1\n- Verdict: blocked" in report


async def test_the_same_blockers_twice_end_the_loop_and_the_dispute_is_reported(world):
    will_do(world, "hello")
    will_review(world, blocker(), times=2)
    will_fix(world, {}, "disputed", "Hello is polite.")
    report = answer_on(world, await run_tasks(world))

    assert "- Passes: 1 of 3" in report
    assert "[hello.txt:1] Says hello wrongly. The fixer disputed it: Hello is polite." in report
    assert only_change(world).labels == ["hitl-blocked"]


async def test_a_fixer_that_only_claims_a_fix_clears_nothing(world):
    will_do(world, "hello")
    will_review(world, blocker())
    will_fix(world, {})
    report = answer_on(world, await run_tasks(world))

    assert "- Resolved: 0\n- Remaining: 1\n- Verdict: blocked" in report
    assert len(turns(world, FIND)) == 1


async def test_a_failed_final_verify_is_a_blocker_while_passes_remain(world):
    will_do(world, "hello")
    will_review(world, blocker())
    will_fix(world, {"hello.txt": "good day\n"})
    will_review(world, fixed=[1], times=2)
    will_fix(world, {"hello.txt": "hello, and good day\n"})
    report = answer_on(world, await run_tasks(world, verify_command="grep hello hello.txt"))

    assert "$ grep hello hello.txt" in turns(world, FIX)[1].prompt
    assert "pass1=1, pass2=1\n- Resolved: 2\n- Remaining: 0\n- Verdict: clean" in report
    assert "`grep hello hello.txt` → pass" in only_change(world).description


async def test_a_review_that_cannot_be_understood_is_never_clean(world):
    will_do(world, "hello")
    world.model.will(when=FIND, answer="Looks good to me.")
    report = answer_on(world, await run_tasks(world))

    assert only_change(world).labels == ["hitl-blocked"]
    assert "The review is inconclusive" in report
    assert "It said: Looks good to me." in report


async def test_a_caller_chooses_the_reviewer_and_the_passes_and_can_grant_more(world):
    repo = await world.project(jobs={})
    head = await repo.push(world.author, "topic", {"hello.txt": "hello\n"})
    subject = Subject(repo.model, "main", repo.model.id, work="loop")

    async def loop(id, *inputs):
        workflow = replace(bundled().workflows["review-loop"], report="reply")
        outputs = tuple(map(Output.of, (workflow, *inputs)))
        await world.services.lanes.send(
            [Signal("start", subject, world.now(), "", "review-loop", outputs, run=id)]
        )
        await world.settle()
        return await world.services.runs.get(id)

    will_review(world, blocker())
    rules = ReviewRules(swarm=False, hints="security", model="gpt-4.1-mini", verify=None, passes=0)
    first = await loop("first", Head(head), rules)
    assert (first.state, first.latest(ReviewLoop).reason) == ("failed", "exhausted")
    assert [turn.model for turn in world.model.turns] == ["gpt-4.1-mini"]

    will_fix(world, {"hello.txt": "good day\n"})
    will_review(world, fixed=[1])
    second = await loop("second", Head(head), rules, first.latest(ReviewLoop), MorePasses(1))
    assert (second.state, second.latest(ReviewLoop).passes, len(turns(world, FIND))) == ("done", 1, 2)
    assert [(one.command, one.state) for one in second.latest(Evidence).results] == [
        ("sh tests/total.sh", "passed")
    ]
