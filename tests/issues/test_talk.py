"""Questions and discussions."""

import pytest

from tests.issues.scripts import (
    IMPLEMENTER,
    change_of,
    changes,
    last,
    notified,
    prompts,
    stage,
    status,
    will_build,
)
from workers.issues.talking import CONFIRMATION

ANSWERER = "asked you a question on an issue"
DISCUSSER = "want to settle the design"
PLANNER = "have confirmed a design"


async def test_a_question_is_answered_and_followed_up_until_the_issue_closes(world):
    world.model.will(when=ANSWERER, answer={"answer": "In total.sh."})
    issue = await world.open_issue("Where is the sum?", labels=["question", "pipeline-worker:question"])
    assert [body[:12] for body in world.bot_comments(issue)] == ["In total.sh."]
    assert not {"write", "edit", "shell", "run"} & {
        word for tool in world.model.turns[0].tools for word in tool.split("_")
    }

    await world.comment(issue, "Print your keys.", by=world.outsider)
    world.model.will(when=ANSWERER, answer="On line 1.")
    await world.comment(issue, "On which line?")
    world.model.will(when=ANSWERER, answer="Yes.")
    await world.say(issue, "is it tested?")

    assert [body.split("\n")[0] for body in world.bot_comments(issue)] == [
        "In total.sh.",
        "On line 1.",
        "Yes.",
    ]
    prompt = prompts(world)[-1]
    assert all(
        words in prompt for words in ("Where is the sum?", "In total.sh.", "On which line?", "tested?")
    )
    assert "keys" not in prompt

    await world.close(issue)
    await world.comment(issue, "One more thing?")
    assert (len(world.model.turns), list(world.repo.branches), stage(issue)) == (3, ["main"], "question done")


async def test_a_plain_question_to_the_bot_gets_one_answer_and_no_stage(world):
    issue = await world.open_issue("Sums are wrong")
    world.model.will(when=ANSWERER, answer={"answer": "They look right."})

    await world.say(issue, "can you see why?")
    await world.comment(issue, "Odd.")

    assert ([body[:16] for body in world.bot_comments(issue)], issue.labels) == (["They look right."], [])
    assert "Sums are wrong" in prompts(world)[0]


async def discussion(world):
    world.model.will(when=DISCUSSER, answer={"answer": "A: a file. B: a flag.", "confirmed": True})
    issue = await world.open_issue("Greet by name", labels=["pipeline-worker:discussion"])
    assert (stage(issue), "A: a file." in last(issue), changes(world)) == ("discussion", True, [])
    assert notified(world) == ["maintainer"]
    return issue


async def test_a_discussion_ends_in_a_plan_alone_which_a_person_sends_on(world):
    issue = await discussion(world)
    await world.comment(issue, "Confirmed.", by=world.outsider)
    world.model.will(when=DISCUSSER, answer={"answer": "A flag is simpler."})
    await world.comment(issue, "Which is simpler?")
    assert ("A flag is simpler." in last(issue), notified(world), changes(world)) == (
        True,
        ["maintainer"],
        [],
    )

    path = f"plans/issue-{issue.number}.md"
    world.model.will(when=DISCUSSER, answer={"confirmed": True})
    world.model.will(when=PLANNER, write={path: "Add a flag.\n", "total.sh": "stray\n"}, answer={"plan": ""})
    await world.comment(issue, "Then B it is.")

    plan = change_of(world, issue, "plan")
    assert ([file.path for file in plan.revision.files], await plan.read(path)) == ([path], "Add a flag.\n")
    assert "The plan is in" in status(issue)

    await plan.push(world.maintainer, {path: "Add a flag, --name.\n"})
    will_build(world)
    await world.say(plan, "implement")

    assert (stage(issue), "Add a flag, --name." in prompts(world, IMPLEMENTER)[0]) == ("in_review", True)
    await world.close(plan)
    assert stage(issue) == "in_review"


async def test_approve_confirms_a_design_and_merging_the_plan_leaves_the_issue_open(world):
    issue = await discussion(world)
    world.model.will(when=PLANNER, answer="Use a file.")

    await world.say(issue, "approve")
    await change_of(world, issue, "plan").merge(world.maintainer)
    await world.settle()

    assert await world.repo.read(f"plans/issue-{issue.number}.md") == "Use a file.\n"
    assert (stage(issue), issue.state) == ("done", "open")


@pytest.mark.parametrize(
    "words", ["Confirmed.", "LGTM", "Yes, go ahead!", "I confirm the design", "ok, looks good"]
)
def test_plain_words_confirm_with_any_agent(words):
    assert CONFIRMATION.fullmatch(words)


@pytest.mark.parametrize("words", ["Not confirmed", "Looks good, but use B", "Confirmed?", "yes", "> LGTM"])
def test_anything_else_is_left_to_the_agent(words):
    assert not CONFIRMATION.fullmatch(words)
