from workers.feature import Feature
from workers.ship import intent, landing, picking, publishing, replay, screening, tidying

SHIP = Feature(
    "workers.ship",
    [
        *(replay.replay_work, replay.take_resolution),
        *(screening.screen_secrets, intent.infer_intent),
        *(publishing.check_work, publishing.commit_work),
        *(publishing.start_landing, landing.report_shipping),
        *(landing.begin_landing, landing.await_ci_start),
        *(landing.squash_commits, landing.choose_merge, landing.await_merge, landing.report_landing),
        *(tidying.tidy_up, picking.pick_findings, picking.remember_round),
    ],
    admit=landing.bound_conflicts,
)
