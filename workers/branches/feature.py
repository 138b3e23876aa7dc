from pipeline_worker.store.records import DAY
from workers.branches.merge import LastPush, Scheduled, cancel_merge, merge, wait_for_green
from workers.branches.update import merge_target, resolve_conflicts, say_updated
from workers.feature import Feature, Verb
from workers.routing.situation import Situation


async def on_event(situation: Situation) -> None:
    event, subject = situation.event, situation.subject
    if event.kind == "pushed":
        records = situation.repository.services.records
        earlier = await records.recall(subject.repo, subject.key, LastPush)
        if earlier is None or earlier.received_at < event.received_at:
            await records.remember(subject.repo, subject.key, LastPush(event.received_at), DAY)
    if event.kind in ("pushed", "updated") and await situation.note(Scheduled):
        situation.signal("start", workflow="cancel-merge")


BRANCHES = Feature(
    "workers.branches",
    [merge_target, resolve_conflicts, say_updated, wait_for_green, merge, cancel_merge],
    {
        "update": Verb("update", "Merge the target branch in, and resolve any conflicts.", renews=True),
        "merge": Verb("merge", "Merge this commit once its CI is green, through the queue if there is one."),
    },
    on_event,
    after_stop="cancel-merge",
)
