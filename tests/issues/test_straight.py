"""From an issue to a change in review, and on to its end."""

from tests.issues.scripts import (
    DECOMPOSER,
    DOCUMENTER,
    FIXER,
    GREETING,
    IMPLEMENT,
    IMPLEMENTER,
    REVIEWER,
    change_of,
    stage,
    status,
    will_object,
)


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
    assert "was merged" in status(issue)
