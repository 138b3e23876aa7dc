"""Whole stories on what only GitLab does."""

import pytest

from pipeline_worker.distill import distill
from tests.review.scripts import summaries, will_find
from tests.world import BUGGY

on_gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)


@on_gitlab
@pytest.mark.forge_options(prefix="/code/gitlab")
async def test_one_update_that_pushes_and_leaves_draft_is_acted_on_under_a_url_prefix(world):
    await world.project(config="review: {automatic: true}")
    change = await world.open_change(draft=True)
    assert change.bot_comments == []
    will_find(world, times=None)
    world.will_repair()

    change.draft = False  # with no event of its own
    await change.push(world.author, {"total.sh": BUGGY})
    await world.settle()

    assert change.ci_state == "passed"
    assert len(await change.bot_commits()) == 1
    assert summaries(change)


def test_an_error_on_stdout_is_the_cause_though_stderr_and_clean_up_follow_it():
    lines = [("01O", "FAILED tests/test_rows.py::test_total - assert 3 == 4")]
    lines += [("01E", f"Receiving objects: {n}") for n in range(300)]
    lines += [("00O", "Cleaning up project directory and file based variables")]
    lines += [("00O", "ERROR: Job failed: exit code 1")]
    log = "".join(f"2026-01-02T03:04:05.123456Z {stream} {text}\n" for stream, text in lines)

    assert "test_total - assert 3 == 4" in distill(log.encode(), 300).excerpt
