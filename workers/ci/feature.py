"""Fixing red CI: its actions, its command, and when it starts by itself."""

from workers.ci.attempts import begin_attempt
from workers.ci.compare import compare_with_target
from workers.ci.diagnosis import diagnose
from workers.ci.follow import follow_shared_fix
from workers.ci.incidents import open_fix, open_incident, report_incident
from workers.ci.merge_queue import QueueRun, explain_queue
from workers.ci.receipt import report_ci
from workers.ci.repair import repair, reread_ci
from workers.ci.reproduce import autofix, reproduce
from workers.ci.watch import Alarm, rerun, wait_for_ci, wait_for_rerun
from workers.feature import Feature, Verb
from workers.routing.situation import Situation


async def on_event(situation: Situation) -> None:
    event, change = situation.event, situation.change
    # A change that opens, or leaves draft, may be red already.
    if not (event.failed or event.kind == "opened"):
        return
    config, what = situation.repository.config.ci, f"failed CI on {event.sha[:7]}"
    reason = await situation.why_not_unasked()
    if (config.fix if change else config.default_branch) == "off":
        reason = f"this repository sets `ci.{'fix' if change else 'default_branch'}: off`"
    if event.kind == "opened":
        if not reason:
            situation.signal("start", workflow="fix-ci")
    elif reason:
        await situation.ignore(what, reason)
    elif event.queue or await _is_unmarked_queue_run(situation):
        await situation.start(
            "explain-queue", "CI failed in the merge queue", QueueRun(event.queue or event.sha)
        )
    else:
        await situation.start(
            "fix-ci" if change else "fix-branch", f"CI failed on {event.sha[:7]}", Alarm(event.sha)
        )


async def _is_unmarked_queue_run(situation: Situation) -> bool:
    forge, change, commit = situation.repository.forge, situation.change, situation.event.sha
    if not forge.dialect.hides_queues or change is None or commit == change.head:
        return False
    return (await forge.queue_ci(commit)).state != "none"


CI = Feature(
    "workers.ci",
    [
        *(wait_for_ci, wait_for_rerun, diagnose, rerun),
        *(compare_with_target, follow_shared_fix, explain_queue),
        *(begin_attempt, reproduce, autofix, repair, reread_ci, report_ci),
        *(open_incident, open_fix, report_incident),
    ],
    {"fix ci": Verb("fix-ci", "Fix the red pipeline. Any further words are instructions.", renews=True)},
    on_event,
)
