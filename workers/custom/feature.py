from workers.custom.agent import agent
from workers.custom.rules import admit
from workers.custom.shell import shell
from workers.custom.starting import on_event, run_command
from workers.custom.talk import comment, gate, report_workflow
from workers.custom.values import FOLDER
from workers.feature import Feature, Verb

CUSTOM = Feature(
    "workers.custom",
    [agent, shell, gate, comment, report_workflow],
    {
        "run": Verb(
            "",
            f"Run a file in `{FOLDER}/`: `run NAME key=value`. Alone, it lists them.",
            places=("change", "issue"),
            begin=run_command,
        )
    },
    trigger=on_event,
    issue_trigger=on_event,
    after_close=on_event,
    admit=admit,
)
