from workers.conversation.fixes import address_threads, answer_threads
from workers.conversation.questions import answer_question
from workers.conversation.tasks import collect_threads
from workers.feature import Feature, Verb

CONVERSATION = Feature(
    "workers.conversation",
    [collect_threads, address_threads, answer_threads, answer_question],
    {
        "fix": Verb(
            "fix",
            "Act on the open review threads, or inside a thread on that one. Any further words are "
            "instructions; `--include-own` takes my findings too.",
            renews=True,
        ),
        "ask": Verb("ask", "Answer it from the code, changing nothing."),
    },
)
