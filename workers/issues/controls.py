"""The commands that lift one limit each. They count only while a run is parked at that limit."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from pipeline_worker.engine.run import Run
from pipeline_worker.model import Value
from pipeline_worker.store.lane import Lane, subject_of
from workers.issues import messages
from workers.issues.display import hold_of
from workers.steps.quota import Quota
from workers.tasks.values import MorePasses
from workers.values import Request

MOST = {"add-review-rounds": 20, "add-agent-runs": 500}
SHORTEST_COMMIT = 7


class Authorized(Value):
    """A person has let this commit be published, whatever its size."""

    commit: str


def control(lane: Lane, runs: Sequence[Run], request: Request, now: float) -> str:
    holds = [(run, hold) for run in runs if (hold := hold_of(run))]
    held = [(run, hold) for run, hold in holds if hold.verb == request.verb]
    if not held:
        return messages.not_held(request.verb, holds[0][1] if holds else None)
    run, hold = held[0]
    argument = request.text.strip().partition("\n")[0].strip(" `.!\t").lower()
    outputs: list[Value] = []
    if request.verb == "authorize-oversized":
        if len(argument) < SHORTEST_COMMIT or not hold.argument.startswith(argument):
            return messages.wrong_commit(hold)
        outputs.append(Authorized(hold.argument))
    elif not re.fullmatch("[0-9]{1,9}", argument) or not 1 <= int(argument) <= MOST[request.verb]:
        return messages.wrong_number(hold, MOST[request.verb])
    elif request.verb == "add-review-rounds":
        outputs.append(MorePasses(int(argument)))
    else:
        quota = lane.note(Quota, subject_of(run)) or Quota()
        lane.keep(replace(quota, granted=quota.granted + int(argument)), subject_of(run))
    for run, _ in held:
        run.record("released", outputs, now, f"{request.user.login} said {request.verb} {argument}.")
        run.resume(now)
    return ""
