"""Only real failures of the current head count, on both forges."""

import pytest

from pipeline_worker.errors import RetryLater
from pipeline_worker.model import Ci
from pipeline_worker.simulator.forges import Annotation, JobSpec

github_only = pytest.mark.parametrize("forge_name", ["github"])
gitlab_only = pytest.mark.parametrize("forge_name", ["gitlab"])


def passes():
    return 0, "all good"


def fails():
    return 1, b"caf\xe9\nAssertionError: the last row is missing"


def summary(ci):
    return ci.state, sorted(job.name for job in ci.failures), ci.finished


async def test_a_commit_without_ci_has_none(stage):
    _, change = await stage.open_change()

    assert await stage.forge.ci(change) == Ci("none")


@pytest.mark.parametrize("pipelines", ["change", "branch", "merged_result"])
async def test_each_kind_of_pipeline_counts_only_for_its_own_head(stage, pipelines):
    stage.repo.ci.pipelines = pipelines
    await stage.repo.push(stage.author, "feature", {"first": "x"})
    await stage.repo.push(stage.maintainer, "main", {"moved": "on"})
    stage.repo.ci.jobs = {"lint": passes, "test": fails}
    change, red = await stage.open_change()

    ci = await stage.forge.ci(red)
    assert summary(ci) == ("failed", ["test"], True)
    assert ci.url.startswith(stage.repo.url)
    assert b"caf\xe9" in await stage.forge.log(ci.failures[0])

    stage.repo.ci.jobs = {}
    await change.push(stage.author, {"untested": "x"})
    assert (await stage.forge.ci(await stage.forge.change(1))).state == "none"

    stage.repo.ci.jobs = {"test": passes}
    await change.push(stage.author, {"fixed": "x"})
    await stage.site.settle()
    assert (await stage.forge.ci(await stage.forge.change(1))).state == "passed"
    assert (await stage.forge.ci(red)).state != "passed"


async def test_the_first_real_failure_counts_while_other_jobs_run(stage):
    stage.repo.ci.jobs = {"test": JobSpec(), "slow": JobSpec()}
    change, seen = await stage.open_change()
    assert summary(await stage.forge.ci(seen)) == ("running", [], False)

    await change.pipelines[0].job("test").finish(1)

    assert summary(await stage.forge.ci(seen)) == ("failed", ["test"], False)


async def test_an_allowed_failure_never_counts(stage):
    stage.repo.ci.jobs = {"nightly": JobSpec(fails, optional=True), "test": JobSpec()}
    change, seen = await stage.open_change()
    assert summary(await stage.forge.ci(seen)) == ("running", [], False)

    await change.pipelines[0].job("test").finish(0)

    assert summary(await stage.forge.ci(seen)) == ("passed", [], True)


async def test_an_allowed_failure_is_not_blamed_beside_a_real_one(stage):
    stage.repo.ci.jobs = {"nightly": JobSpec(fails, optional=True), "test": fails}
    _, change = await stage.open_change()

    assert summary(await stage.forge.ci(change)) == ("failed", ["test"], True)


async def test_jobs_cancelled_by_a_siblings_failure_are_not_blamed(stage):
    stage.repo.ci.fail_fast = True
    stage.repo.ci.jobs = {"test 3.11": fails, "test 3.12": JobSpec()}
    _, change = await stage.open_change()

    assert summary(await stage.forge.ci(change)) == ("failed", ["test 3.11"], True)


async def test_ci_that_awaits_a_person_or_was_cancelled_has_not_failed(stage):
    stage.repo.ci.needs_approval = True
    stage.repo.ci.jobs = {"test": JobSpec()}
    change, seen = await stage.open_change()
    assert summary(await stage.forge.ci(seen)) == ("blocked", [], False)

    await change.pipelines[0].approve(stage.maintainer)
    await change.cancel_ci(stage.maintainer)

    assert summary(await stage.forge.ci(seen)) == ("cancelled", [], True)


async def test_a_failure_is_found_in_a_child_pipeline_or_second_workflow_and_rerun(stage):
    results = iter([fails(), passes()])
    stage.repo.ci.jobs = {
        "lint": passes,
        "deep": JobSpec(lambda: next(results), child=True, workflow="Other"),
    }
    _, change = await stage.open_change()
    ci = await stage.forge.ci(change)
    assert summary(ci) == ("failed", ["deep"], True)
    assert b"the last row is missing" in await stage.forge.log(ci.failures[0])

    await stage.forge.rerun(ci.failures)
    await stage.site.settle()

    assert summary(await stage.forge.ci(change)) == ("passed", [], True)


@gitlab_only
async def test_a_child_that_its_parent_does_not_wait_for_decides_nothing(stage):
    stage.repo.ci.children_count = False
    stage.repo.ci.jobs = {"slow": JobSpec(), "deep": JobSpec(fails, child=True)}
    _, change = await stage.open_change()

    assert summary(await stage.forge.ci(change)) == ("running", [], False)


async def test_a_forks_ci_is_read_where_it_ran(stage):
    stage.repo.ci.jobs = {"test": fails}
    _, change = await stage.open_change(user=stage.outsider, fork=True)

    ci = await stage.forge.ci(change)

    assert b"the last row is missing" in await stage.forge.log(ci.failures[0])


async def test_more_than_a_hundred_failed_jobs_are_all_read(stage):
    stage.repo.ci.jobs = {f"shard {number}": fails for number in range(105)}
    _, change = await stage.open_change()

    assert summary(await stage.forge.ci(change))[1] == sorted(stage.repo.ci.jobs)


async def test_jobs_that_fail_again_after_a_rerun_have_new_ids(stage):
    stage.repo.ci.jobs = {"one": fails, "two": JobSpec(fails, reason="job_execution_timeout")}
    _, change = await stage.open_change()
    before = (await stage.forge.ci(change)).failures

    await stage.forge.rerun(before)
    await stage.site.settle()
    after = (await stage.forge.ci(change)).failures

    assert len({job.id for job in before + after}) == 4
    reasons = ["failure", "timed_out"] if stage.on_github else ["job_execution_timeout", "script_failure"]
    assert sorted(job.reason for job in after) == reasons
    assert all(job.step for job in after) == stage.on_github


@github_only
async def test_a_rerun_waits_for_the_rest_of_its_workflow(stage):
    stage.repo.ci.jobs = {"test": fails, "slow": JobSpec()}
    _, change = await stage.open_change()

    with pytest.raises(RetryLater):
        await stage.forge.rerun((await stage.forge.ci(change)).failures)


@pytest.mark.parametrize("via", ["check", "status"])
async def test_an_outside_service_counts_and_offers_its_text(stage, via):
    _, change = await stage.open_change()
    await stage.repo.ci.report(change.head, "scanner", "running", via=via)
    assert (await stage.forge.ci(change)).state == "running"

    await stage.repo.ci.report(change.head, "scanner", "failed", "Two problems found", via=via)
    (job,) = (await stage.forge.ci(change)).failures
    assert (job.name, job.rerunnable) == ("scanner", False)
    assert b"Two problems found" in await stage.forge.log(job)
    assert await stage.forge.reports(job) == []

    await stage.repo.ci.report(change.head, "scanner", "passed", via=via)
    assert (await stage.forge.ci(change)).state == "passed"


@github_only
async def test_more_than_a_hundred_checks_and_statuses_are_all_read(stage):
    _, change = await stage.open_change()
    for number in range(210):
        await stage.repo.ci.report(change.head, f"ci {number}", "failed", via=("check", "status")[number % 2])

    assert len((await stage.forge.ci(change)).failures) == 210


async def test_each_job_reports_its_own_failed_tests(stage):
    stage.repo.ci.jobs = {
        name: JobSpec(fails, annotations=[Annotation("rows.py", 3, f"{name} is wrong")])
        for name in ("a", "b")
    }
    _, change = await stage.open_change()

    for job in (await stage.forge.ci(change)).failures:
        (report,) = [text for text in await stage.forge.reports(job) if "is wrong" in text]
        assert "rows.py" in report
        assert f"{job.name} is wrong" in report


async def test_an_expired_log_is_none_and_an_outage_is_not(stage):
    stage.repo.ci.jobs = {"test": fails}
    change, seen = await stage.open_change()
    (job,) = (await stage.forge.ci(seen)).failures

    stage.site.fail("GET .*/(logs|trace)$", times=3)
    with pytest.raises(RetryLater):
        await stage.forge.log(job)
    change.pipelines[0].job("test").log_expired = True
    assert await stage.forge.log(job) is None


async def test_a_branchs_ci_is_not_that_of_another_branch_at_the_same_commit(stage):
    stage.repo.ci.pipelines, stage.repo.ci.jobs = "branch", {"test": passes}
    await stage.repo.run_ci()
    await stage.site.settle()
    stage.repo.ci.jobs = {"test": fails}
    await stage.repo.push_commit(stage.author, "a/copy+1", stage.repo.head())
    await stage.site.settle()

    states = [
        (await stage.forge.branch_ci(await stage.forge.branch(name))).state for name in ("main", "a/copy+1")
    ]

    assert states == ["passed", "failed"]
