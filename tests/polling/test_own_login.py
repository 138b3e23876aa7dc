"""Agents that run as the person who runs the service."""

import json
import os
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline_worker.agents.programs.limits import UNKNOWN_SECONDS, UsageSpent, failure_in
from tests.issues.scripts import IMPLEMENT
from tests.world import BUGGY, FIXED

AGENT = """\
echo started >> "$STARTS"
[ -e "$STARTS.spent" ] && { echo "You've hit your usage limit. Try again in 2 hours 5 minutes."; exit 1; }
echo "$HOME" > "$STARTS.home"
printf '%s' "$1" > total.sh
"""
NOW = datetime(2027, 1, 4, 14, 0, tzinfo=UTC)
HOUR = 3600


@pytest.fixture
async def starts(polled, tmp_path, monkeypatch):
    """The file that gains a line each time the agent starts."""
    monkeypatch.setenv("STARTS", str(starts := tmp_path / "starts"))
    await polled.project()
    await polled.restart(
        poll__own_login="true",
        poll__allowed_authors="@Maintainer, operator",
        agent__name="command",
        agent__command=json.dumps(["sh", "-c", AGENT, "agent", FIXED]),
    )
    return starts


async def test_a_usage_limit_pauses_the_run_which_goes_on_by_itself(polled, starts):
    world, spent = polled, starts.with_suffix(".spent")
    spent.touch()
    change = await world.open_change({"total.sh": BUGGY}, by=world.me)
    assert change.comments[-1].body.startswith("**Paused.** The usage limit of `command")

    await world.comment(change, "Still there?")
    await world.advance(2 * HOUR)
    assert starts.read_text() == "started\n"
    spent.unlink()
    await world.advance(HOUR // 6)
    assert (await change.read("total.sh"), change.ci_state) == (FIXED, "passed")
    assert starts.with_suffix(".home").read_text().strip() == os.environ["HOME"]


async def test_waiting_for_a_usage_limit_calls_the_asker_and_costs_an_issue_no_agent_run(polled, starts):
    world = polled
    await world.repo.push(world.me, "main", {".pipeline-worker.yml": "issues: {agent_runs: 1}"})
    starts.with_suffix(".spent").touch()
    issue = await world.open_issue(labels=[IMPLEMENT])

    await world.advance(3 * HOUR)

    assert starts.read_text() == "started\n" * 2
    assert all(words in issue.comments[-1].body for words in ("usage limit", "@maintainer"))


async def test_nothing_runs_for_a_writer_who_is_not_allowed(polled, starts):
    world = polled
    change = await world.open_change({"total.sh": BUGGY}, by=world.author)
    issue = await world.open_issue(by=world.author)
    await world.label(issue, IMPLEMENT, by=world.me)
    assert change.comments == issue.comments == []
    assert "`poll.allowed_authors`" in await world.journal(issue=issue)

    await world.say(change, "fix", by=world.me)
    assert "its author, `author`, is not one of" in change.comments[-1].body
    mine = await world.open_issue(by=world.me)
    await world.say(mine, "implement", by=world.author)
    assert "whom my operator has allowed" in mine.comments[-1].body
    assert not starts.exists()


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        (f"Claude AI usage limit reached|{int(NOW.timestamp()) + 90}", 90),
        ("You've hit your limit · resets 3:20pm (Europe/Berlin)", 1200),
        ("5-hour limit reached ∙ resets 2am", 12 * HOUR),
        ("You've hit your weekly limit · resets Jan 6 at 4pm (UTC)", 50 * HOUR),
        ("You've hit your usage limit. Upgrade, or try again at Jan 5th, 2027 4:15 AM.", 14.25 * HOUR),
        ("You've hit your usage limit. Try again in 1 day 2 hours 3 minutes.", 26 * HOUR + 180),
        (f'{{"type":"usage_limit_reached","resets_at":{int(NOW.timestamp()) + 60}}}', 60),
        ("You have exhausted your capacity. Your quota will reset after 1h30m.", 1.5 * HOUR),
        ("Usage limit reached; resets at 2027-01-04T15:00:00Z.", HOUR),
        ("Usage limit reached, resets 25:99 (No/Where)", UNKNOWN_SECONDS),
        ("Usage limit reached|1000000000", UNKNOWN_SECONDS),
        ("Invalid API key. Try again in 5 minutes.", None),
    ],
)
def test_a_programs_words_say_how_long_its_limit_lasts(words, seconds):
    failure = failure_in(words, NOW)
    assert (failure.seconds if isinstance(failure, UsageSpent) else None) == seconds


@given(st.text("0123456789 :-/()TZapmdhjanfeb,.|", max_size=30), st.sampled_from(["at", "in", "on"]))
def test_any_time_gives_a_bounded_wait(time, word):
    assert 0 < failure_in(f"usage limit, resets {word} {time}", NOW).seconds <= 8 * 24 * HOUR
