from workers.feature import Feature
from workers.tasks.fixing import fix_blockers
from workers.tasks.plans import (
    begin_tasks,
    conclude_tasks,
    describe_tasks,
    read_tasks,
    report_tasks,
    verify_tasks,
)
from workers.tasks.reviewing import plan_reviewers, review_draft
from workers.tasks.scheduling import work_on_tasks
from workers.tasks.verdicts import verify_draft, weigh_reviews

TASKS = Feature(
    "workers.tasks",
    [
        *(read_tasks, begin_tasks, verify_tasks, describe_tasks, conclude_tasks, report_tasks),
        work_on_tasks,
        *(plan_reviewers, review_draft, weigh_reviews, fix_blockers, verify_draft),
    ],
)
