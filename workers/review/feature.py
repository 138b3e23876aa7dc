from workers.feature import Feature, Verb
from workers.review.approval import approve, withdraw_stale_approval
from workers.review.discussions import judge_threads
from workers.review.plan import plan_review
from workers.review.publish import publish_review
from workers.review.reading import find_problems, refute_findings
from workers.review.triggers import on_event

REVIEW = Feature(
    "workers.review",
    [
        plan_review,
        find_problems,
        refute_findings,
        judge_threads,
        approve,
        publish_review,
        withdraw_stale_approval,
    ],
    {
        "review": Verb(
            "review",
            "Review what is new, answer the open threads, and approve if the rules allow. Any further "
            "words are instructions.",
        )
    },
    on_event,
)
