"""From an issue to a reviewed change; and questions and discussions on issues."""

from dataclasses import replace

from workers.conversation.feature import CONVERSATION
from workers.feature import Feature, Verb
from workers.issues.admission import admit
from workers.issues.building import (
    brief_implementer,
    brief_reviewer,
    document_change,
    drop_documents,
    put_blocker,
)
from workers.issues.controls import control
from workers.issues.decomposing import await_answer, decompose_issue
from workers.issues.display import report_issue
from workers.issues.family import await_children, await_siblings, open_children
from workers.issues.following import watch_change
from workers.issues.lifecycle import begin_stage, conclude_issue, enter_stage, find_place, take_issue
from workers.issues.publishing import judge_change, notice_push, publish_change
from workers.issues.talking import (
    answer_issue,
    await_confirmation,
    await_follow_up,
    await_plan,
    discuss_issue,
    write_plan,
)
from workers.issues.triggers import begin_asking, begin_implementing, on_change_closed, on_issue, on_push

LIFTS = {
    "authorize-oversized": "With the commit that I name: publish it although it is over the size limit.",
    "add-review-rounds": "With a number: grant that many more review rounds, once they are used up.",
    "add-agent-runs": "With a number: grant that many more agent runs, once they are used up.",
}

ISSUES = Feature(
    "workers.issues",
    [
        *(take_issue, find_place, enter_stage, begin_stage, conclude_issue, report_issue),
        *(decompose_issue, await_answer, open_children, await_children, await_siblings),
        *(brief_implementer, put_blocker, brief_reviewer, document_change, drop_documents),
        *(publish_change, judge_change, notice_push, watch_change),
        *(answer_issue, await_follow_up, discuss_issue, await_confirmation, write_plan, await_plan),
    ],
    {
        "implement": Verb(
            "implement",
            "Turn the issue, or a plan of mine, into a reviewed change. Any further words are instructions.",
            places=("issue", "change"),
            begin=begin_implementing,
        ),
        # It takes the place of the verb for changes, which it passes those on to.
        "ask": replace(CONVERSATION.verbs["ask"], places=("change", "issue"), begin=begin_asking),
        **{verb: Verb("", text, places=("issue",), control=control) for verb, text in LIFTS.items()},
    },
    trigger=on_push,
    issue_trigger=on_issue,
    after_close=on_change_closed,
    admit=admit,
)
