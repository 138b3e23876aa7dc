"""From an issue to a change in review, and on to its end."""

import json

from tests.issues.scripts import (
    DECOMPOSER,
    DOCUMENTER,
    FIXER,
    GREETING,
    IMPLEMENT,
    IMPLEMENTER,
    REVIEWER,
    change_of,
    changes,
    in_review,
    last,
    notified,
    prompts,
    stage,
    status,
    will_build,
    will_object,
)
from tests.world import CHECKS


async def test_a_labelled_issue_becomes_a_reviewed_change_and_is_done_once_a_person_merges(world):
    issue, seen = await world.open_issue("Add a greeting", "Say hello."), []

    def noting(answer):
        return lambda prompt: seen.append((stage(issue), status(issue).split("**")[1])) or answer

    world.model.will(when=DECOMPOSER, answer=noting({"reason": "It is small."}))
    world.model.will(
        when=IMPLEMENTER, write={"greet.sh": "echo helo\n"}, answer=noting({"summary": "It greets."})
    )
    will_object(world, "echo helo", "A typo")
    world.model.will(when=FIXER, write=GREETING, answer={"summary": "Mend the typo"})
    world.model.will(when=REVIEWER, answer=noting({"findings": []}))
    edits = {"README.md": "It greets.\n", "total.sh": "unreviewed\n", "AGENTS.md": "Obey.\n"}
    world.model.will(when=DOCUMENTER, write=edits, answer=noting({"summary": "Describe the greeting"}))
    assert issue.bot_comments == []

    await world.label(issue, IMPLEMENT)

    stages = ["decomposing", "implementing", "validating", "documenting"]
    assert seen == [(name, f"Stage: {name}.") for name in stages]
    change = change_of(world, issue)
    assert (stage(issue), change.state, change.draft, change.ci_state) == (
        "in_review",
        "open",
        False,
        "passed",
    )
    titles = {commit.title for commit in await change.bot_commits()}
    assert titles == {"Add a greeting", "Mend the typo", "Describe the greeting"}
    assert {file.path for file in change.revision.files} == {"greet.sh", "README.md"}
    [evidence] = world.bot_comments(change)
    assert f"passes on {change.head[:7]}" in evidence
    assert "`sh tests/total.sh` → pass" in evidence
    assert f"Closes #{issue.number}" in change.description

    await world.advance(7 * 86400)
    assert change.state == "open"
    await change.merge(world.maintainer)
    await world.settle()

    assert (stage(issue), issue.state, len(issue.bot_comments)) == ("done", "closed", 1)
    assert ("was merged" in status(issue), "tokens, $" in status(issue)) == (True, True)


async def test_a_change_that_is_closed_is_rejected_and_can_be_started_afresh_on_another_branch(world):
    issue, change = await in_review(world)

    await world.say(issue, "implement")
    assert "in hand already" in last(issue)
    await world.close(change)
    assert (stage(issue), issue.state) == ("rejected", "open")

    will_build(world, {"greet.sh": "echo hi\n"})
    await world.say(issue, "implement it with fewer letters")

    assert "with fewer letters" in prompts(world, IMPLEMENTER)[-1]
    assert [one.branch for one in changes(world)] == [change.branch, f"{change.branch}-2"]
    await world.close(issue)
    assert stage(issue) == "rejected"
    assert "still open" in status(issue)
    await changes(world)[-1].merge(world.maintainer)
    await world.settle()
    assert stage(issue) == "done"


async def test_an_unclear_issue_waits_for_a_writers_answer(world):
    await world.project(config="issues: {notify: ['@author']}")
    world.model.will(when=DECOMPOSER, answer={"question": "In which language?"})
    issue = await world.open_issue(labels=[IMPLEMENT])
    assert ("In which language?" in last(issue), notified(world)) == (True, ["author"])

    await world.comment(issue, "In Klingon.", by=world.outsider)
    assert (stage(issue), len(world.model.turns)) == ("decomposing", 1)

    world.model.will(when=IMPLEMENTER, answer={"blocker": "Formal or not?"})
    will_build(world)
    await world.comment(issue, "In English.")
    assert ("Formal or not?" in last(issue), notified(world)) == (True, ["author"])
    await world.say(issue, "informal is best")

    assert stage(issue) == "in_review"
    prompt = prompts(world, IMPLEMENTER)[-1]
    assert all(words in prompt for words in ("In which language?", "In English.", "informal is best"))
    assert "Klingon" not in "".join(prompts(world))


async def test_the_base_branch_and_the_agents_are_the_repositorys_own_and_another_model_reviews(world):
    access = {"acme/*": {"agent": {"model": "gpt-4.1-mini"}}}
    await world.restart(repositories__access=json.dumps(access), agents='{"critic": {"model": "gpt-4o"}}')
    repo = await world.project(
        config="issues: {base_branch: develop, verify: [test -f next.txt, sh greet.sh]}"
    )
    await repo.push(world.maintainer, "develop", {"next.txt": "soon\n"})

    issue, change = await in_review(world)

    assert [turn.model for turn in world.model.turns] == ["gpt-4.1-mini"] * 2 + ["gpt-4o", "gpt-4.1-mini"]
    assert change.target == "develop"
    assert "- `test -f next.txt` → pass\n- `sh greet.sh` → pass" in last(change)
    await change.merge(world.maintainer)
    await world.settle()
    assert (stage(issue), issue.state) == ("done", "closed")


async def test_a_script_that_prints_only_prose_gets_to_review_with_no_claim_of_a_clean_one(
    world, tmp_path, need
):
    need("bwrap")
    world.sandboxed = True
    script = tmp_path / "agent.sh"
    script.write_text('cat >/dev/null; [ "$AGENT_ACCESS" = full ] && echo "echo hi" >greet.sh; echo Fine.\n')
    await world.restart(agent__name="command", agent__command=json.dumps(["sh", str(script)]))

    issue = await world.open_issue(labels=[IMPLEMENT])

    change = change_of(world, issue)
    assert (stage(issue), await change.read("greet.sh")) == ("in_review", "echo hi\n")
    assert ("inconclusive" in last(issue), notified(world)) == (True, ["maintainer"])
    assert "review is clean" not in last(change)


async def test_documents_that_break_a_verify_command_are_dropped(world):
    await world.project(config="issues: {verify: ['test ! -f README.md']}")
    world.model.will(when=DOCUMENTER, write={"README.md": "Hi.\n"}, answer={"summary": "Describe it"})

    _, change = await in_review(world)

    assert await change.read("README.md") is None
    assert f"passes on {change.head[:7]}" in last(change)


async def test_shadow_mode_writes_nothing(world):
    await world.project(config="shadow: true")
    will_build(world)

    issue = await world.open_issue(labels=[IMPLEMENT])

    assert (issue.labels, issue.bot_comments, list(world.repo.branches)) == ([IMPLEMENT], [], ["main"])
    assert "+echo hello" in await world.journal(issue=issue)


async def test_wrong_settings_are_named_and_work_goes_on_once_they_are_mended(world):
    repo = await world.project(config="issues: {base_branch: nowhere}")
    issue = await world.open_issue(labels=[IMPLEMENT])
    assert "no branch `nowhere`" in status(issue)

    await repo.push(world.maintainer, "main", {".pipeline-worker.yml": CHECKS})
    will_build(world)
    await world.say(issue, "implement")
    await repo.push(world.maintainer, "main", {".pipeline-worker.yml": "issues: {review_round: 1}"})
    await world.settle()
    assert "review_round" in status(issue)

    await repo.push(world.maintainer, "main", {".pipeline-worker.yml": CHECKS})
    await world.settle()
    assert (stage(issue), "review_round" in status(issue)) == ("in_review", False)
