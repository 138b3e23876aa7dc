"""Each real program, inside bubblewrap, from the webhook of a red pipeline to the pushed fix."""

import pytest

from tests.world import BUGGY, FIXED


# What a program does is the same on both forges, so each takes one.
@pytest.mark.parametrize(
    ("program", "world"),
    [("claude", "github"), ("codex", "gitlab"), ("pi", "github"), ("copilot", "gitlab")],
    indirect=["world"],
)
async def test_it_turns_red_ci_green(world, need, program, data_dir):
    need(program)
    need("bwrap")
    world.sandboxed = True
    world.environment |= world.model.environment(program)
    await world.restart(data_dir=str(data_dir))
    world.will_repair()

    change = await world.open_change({"total.sh": BUGGY})

    [commit] = await change.bot_commits()
    [comment] = change.bot_comments
    assert commit.title == "fix: add the numbers"
    assert await change.read("total.sh") == FIXED
    assert change.ci_state == "passed"
    assert "**Verified:**" in comment.body
    assert f"{1000 * len(world.model.requests):,} tokens" in comment.body
    assert "give_answer" not in world.model.turns[0].tools, "the built-in agent did the work"
