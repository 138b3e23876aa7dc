"""Many results for one commit, read as one."""

from collections.abc import Iterable

from pipeline_worker.model import Ci, Job

PRECEDENCE = ("failed", "running", "blocked", "cancelled", "passed", "none")
NONE = Ci("none")
RUNNING = Ci("running", finished=False)


def failed(*jobs: Job) -> Ci:
    return Ci("failed", jobs)


def combined(results: Iterable[Ci], url: str = "") -> Ci:
    ranked = sorted(results, key=lambda result: PRECEDENCE.index(result.state)) or [NONE]
    return Ci(
        state=ranked[0].state,
        failures=tuple(job for result in ranked for job in result.failures),
        finished=all(result.finished for result in ranked),
        url=url or ranked[0].url,
    )
