"""A short soak, and proof that its counts can be other than zero."""

import subprocess

from benchmarks.scripts import FILES, check, script_everything
from benchmarks.soak.errands import Errand
from benchmarks.soak.leftovers import folders_left, processes_left
from benchmarks.soak.run import Outcome, Plan, soak
from tests.review.scripts import one_forge


async def test_nothing_is_lost_repeated_overwritten_or_left_while_everything_goes_wrong(tmp_path, need):
    need("bwrap"), need("unshare")
    plan = Plan(14, 4, disasters=7, lease_seconds=3, catch_up_seconds=3, patience=120, timeouts=False)

    outcome = await soak(plan, tmp_path)

    assert outcome == Outcome(plan.changes, withdrawn=outcome.withdrawn, happened=outcome.happened)
    assert all(outcome.happened[name] for name in ("killed workers", "dropped webhooks", "forge 5xx"))


@one_forge
async def test_a_lost_command_a_second_answer_and_a_forced_push_are_each_counted(world):
    script_everything(world.model)
    repo = await world.project(FILES, jobs={"test": check})
    answered, repeated, overwritten = [await Errand.begin("question", repo, name) for name in "abc"]
    await world.settle()
    world.forge.send_webhooks_to(None)
    lost = await Errand.begin("question", repo, "d")
    await repeated.change.comment(world.forge.bot, repeated.change.bot_comments[0].body)
    await overwritten.change.push(world.forge.bot, {"notes.txt": "Mine.\n"}, force=True)

    await (outcome := Outcome()).inspect([answered, repeated, overwritten, lost])

    for cases, errand in (
        (outcome.lost, lost),
        (outcome.repeated, repeated),
        (outcome.overwritten, overwritten),
    ):
        assert [errand.change.url in case for case in cases] == [True]


def test_a_process_and_a_folder_that_are_left_are_counted(tmp_path):
    (job := tmp_path / "data/sandbox/jobs/one").mkdir(parents=True)

    with subprocess.Popen(["cat"], cwd=job, stdin=subprocess.PIPE):
        assert processes_left([tmp_path / "data"]) == [f"{job} cat"]

    assert processes_left([tmp_path / "data"]) == []
    assert folders_left([tmp_path / "data"], tmp_path / "tmp") == [job]
