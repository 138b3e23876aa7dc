import re
import sys
from pathlib import Path

import pytest

from pipeline_worker.simulator.forges import JobSpec


def passing():
    return 0, "fine"


def failing():
    return 1, "broken"


async def failed_jobs(scene, pipeline):
    if scene.on_github:
        jobs = (await scene.get(f"~/actions/runs/{pipeline.id}/jobs"))["jobs"]
        return [job for job in jobs if job["conclusion"] == "failure"]
    return await scene.get(f"~/pipelines/{pipeline.id}/jobs?scope[]=failed")


async def log_of(scene, job):
    if not scene.on_github:
        return (await scene.call(f"GET ~/jobs/{job['id']}/trace")).body.decode()
    link = (await scene.call(f"GET ~/actions/jobs/{job['id']}/logs")).headers["Location"]
    assert (await scene.call(f"GET {link}")).status == 403, "the token must not follow the redirect"
    return (await scene.call(f"GET {link}", token="")).body.decode()


async def test_a_job_runs_in_a_checkout_with_a_clean_environment(scene, monkeypatch):
    monkeypatch.setenv("OUR_SECRET", "hidden")
    scene.repo.ci.jobs["test"] = 'grep half rows.txt; echo "secret=$OUR_SECRET $PATH" >&2; exit 3'
    change = await scene.open_change()

    (job,) = await failed_jobs(scene, change.pipelines[0])
    log = await log_of(scene, job)

    assert re.search(scene.pick(r"\.\d{7}Z ten and a half\n", r"\.\d{6}Z 01O ten and a half\n"), log)
    assert f"secret= {Path(sys.executable).parent}:" in log
    assert scene.pick("##[error]Process completed with exit code 3.", "Job failed: exit code 3") in log
    assert scene.pick("##[group]Run grep half", ":step_script\r") in log


async def test_a_flake_passes_on_a_rerun_under_a_new_job_id(scene):
    results = iter([(1, "timeout"), (0, "fine")])
    scene.repo.ci.jobs |= {"flaky": lambda: next(results), "steady": passing}
    change = await scene.open_change()
    (pipeline,) = change.pipelines
    first = pipeline.job("flaky").id
    rerun = scene.pick(f"POST ~/actions/runs/{pipeline.id}/rerun-failed-jobs", f"POST ~/jobs/{first}/retry")

    assert (await scene.call(rerun)).status == 201
    await scene.forge.settle()

    assert change.ci_state == "passed"
    assert [job.name for job in pipeline.history] == ["flaky", "steady", "flaky"]
    assert pipeline.job("flaky").id != first
    assert (await scene.call(rerun)).status == 403


async def test_an_optional_failure_is_listed_but_leaves_ci_green(scene):
    scene.repo.ci.jobs |= {"nightly": JobSpec(failing, optional=True), "test": passing}
    change = await scene.open_change()

    assert change.ci_state == "passed"
    assert [job["name"] for job in await failed_jobs(scene, change.pipelines[0])] == ["nightly"]


async def test_fail_fast_and_timeouts_end_jobs_that_would_hang(scene):
    scene.repo.ci.fail_fast = True
    scene.repo.ci.jobs |= {"slow": "sleep 600", "limited": JobSpec("sleep 600", timeout=0.1)}
    change = await scene.open_change()

    outcomes = [(job.state, job.reason) for job in change.pipelines[0].jobs]
    assert outcomes == [("cancelled", ""), ("failed", "job_execution_timeout")]


async def test_a_run_waits_for_approval_and_a_person_cancels_it(scene):
    scene.repo.ci.needs_approval = True
    scene.repo.ci.jobs["test"] = JobSpec()
    change = await scene.open_change()
    (pipeline,) = change.pipelines

    async def shown():
        run = await scene.get(scene.pick(f"~/actions/runs/{pipeline.id}", f"~/pipelines/{pipeline.id}"))
        return change.ci_state, run.get("conclusion") or run["status"]

    assert await shown() == ("blocked", scene.pick("action_required", "manual"))
    await pipeline.approve(scene.maintainer)
    assert await shown() == ("running", scene.pick("in_progress", "running"))
    await change.cancel_ci(scene.maintainer)
    assert await shown() == ("cancelled", scene.pick("cancelled", "canceled"))


async def test_paused_ci_starts_when_resumed(scene):
    scene.repo.ci.paused = True
    scene.repo.ci.jobs["test"] = lambda checkout: (0, (checkout / "rows.txt").read_text())
    change = await scene.open_change()
    assert change.ci_state == "running"

    scene.repo.ci.resume()
    await scene.forge.settle()

    assert b"thirty" in change.pipelines[0].job("test").output


async def test_the_merge_with_a_moved_target_is_what_gets_tested(scene):
    scene.repo.ci.pipelines = "merged_result"
    scene.repo.ci.jobs["test"] = "test -f from-main.txt"
    change = await scene.open_change()
    await scene.repo.push(scene.maintainer, "main", {"from-main.txt": "new\n"})

    await change.push(scene.author, {"more.txt": "more\n"})
    await scene.forge.settle()

    assert (change.ci_state, await change.read("from-main.txt")) == ("passed", None)
    assert (change.pipelines[0].sha == change.head) == scene.on_github


async def test_an_outside_status_fails_a_change(scene):
    scene.repo.ci.jobs["test"] = passing
    change = await scene.open_change()

    await scene.repo.ci.report(change.head, "scanner", "failed", "2 findings", via="status")

    assert change.ci_state == "failed"
    if scene.on_github:
        assert (await scene.get(f"~/commits/{change.head}/status"))["state"] == "failure"
    else:
        assert (await scene.get("~/merge_requests/1"))["head_pipeline"]["status"] == "failed"
        assert await failed_jobs(scene, change.pipelines[0]) == []


async def test_an_error_in_a_jobs_function_reaches_the_story(scene):
    scene.repo.ci.jobs["test"] = lambda: 1 / 0

    with pytest.raises(ZeroDivisionError):
        await scene.open_change()


@pytest.mark.parametrize("forge_name", ["gitlab"])
class TestGitLabPipelines:
    @pytest.mark.parametrize("children_count", [True, False])
    async def test_a_childs_failure_is_found_through_its_bridge(self, scene, children_count):
        scene.repo.ci.children_count = children_count
        scene.repo.ci.jobs["deep"] = JobSpec(failing, child=True)
        change = await scene.open_change()
        (parent,) = change.pipelines

        (bridge,) = await scene.get(f"~/pipelines/{parent.id}/bridges")
        assert change.ci_state == ("failed" if children_count else "passed")
        assert await failed_jobs(scene, parent) == []

        scene.repo.ci.jobs["deep"] = JobSpec(passing, child=True)
        (job,) = await scene.get(f"~/pipelines/{bridge['downstream_pipeline']['id']}/jobs")
        await scene.call(f"POST ~/jobs/{job['id']}/retry")
        await scene.forge.settle()
        assert change.ci_state == "passed"

    async def test_a_branch_pipeline_names_no_merge_request(self, scene):
        scene.repo.ci.pipelines = "branch"
        scene.repo.ci.jobs["test"] = failing
        change = await scene.open_change()

        hook = [d.payload for d in scene.forge.deliveries if d.event == "Pipeline Hook"][-1]
        assert (hook["merge_request"], hook["object_attributes"]["ref"]) == (None, "feature")
        assert change.ci_state == "failed"

    async def test_an_outsiders_pipeline_runs_in_the_fork(self, scene):
        scene.repo.ci.jobs["test"] = "grep half rows.txt"
        change = await scene.open_change(user=scene.outsider, fork=True)

        pipeline = (await scene.get("~/merge_requests/1"))["head_pipeline"]
        assert (pipeline["project_id"], pipeline["status"]) == (change.source.id, "success")
        assert "Pipeline Hook" not in [delivery.event for delivery in scene.forge.deliveries]

    async def test_a_long_log_loses_its_end(self, scene):
        scene.repo.ci.jobs["test"] = lambda: (1, ("x" * 999 + "\n") * 5000 + "the cause")
        change = await scene.open_change()

        log = await log_of(scene, (await failed_jobs(scene, change.pipelines[0]))[0])
        assert "the cause" not in log
        assert "log exceeded limit of 4194304 bytes" in log
