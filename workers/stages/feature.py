from pipeline_worker.errors import BadInput
from pipeline_worker.stages import WORKFLOW, Kind, inputs_for
from pipeline_worker.text.shown import as_shown
from workers.feature import Feature, Verb
from workers.issues.messages import EDITED
from workers.memory.command import answer_memory
from workers.memory.learning import memorise
from workers.routing.situation import Situation
from workers.runs import active_runs
from workers.stages import messages
from workers.stages.ends import begin_pipeline, end_pipeline, propose_pipeline
from workers.stages.folder import apply_to_folder
from workers.stages.progress import report_pipeline
from workers.stages.stage import stage, stage_gate
from workers.values import Request

MAX_ISSUE_CHARS = 20_000


async def start_pipeline(situation: Situation, request: Request) -> str:
    lane, issue = await situation.repository.services.lanes.peek(situation.subject), situation.issue
    busy = any(run.workflow.name == WORKFLOW for run in active_runs(lane, situation.subject))
    if busy and request.id not in lane.obeyed:
        return messages.ONE_AT_A_TIME
    if situation.issue_was_edited:
        return EDITED
    kind: Kind = "launch" if "--launch" in request.flags else "change"
    background = f"{issue.title}\n\n{as_shown(issue.description)}".strip()[:MAX_ISSUE_CHARS] if issue else ""
    # The description stays material, and no order: anybody may have written it.
    wanted = request.text or (f"{issue.title}\n\nDo what issue #{issue.number} asks." if issue else "")
    try:
        inputs = inputs_for(wanted, kind, request.user.login, background)
    except BadInput as error:
        return str(error)
    situation.signal("start", *inputs, request=request, workflow=WORKFLOW)
    return ""


STAGES = Feature(
    "workers.stages",
    [
        begin_pipeline,
        stage,
        stage_gate,
        propose_pipeline,
        end_pipeline,
        apply_to_folder,
        report_pipeline,
        memorise,
    ],
    {
        "pipeline": Verb(
            WORKFLOW,
            "Carry the request that follows through seven stages, with your decision after each. "
            "`--launch` starts a project from nothing, and `abandon` ends it.",
            places=("issue",),
            begin=start_pipeline,
        ),
        "memory": Verb(
            "",
            "List what I remember about this repository, or `add TEXT`, `edit NUMBER TEXT`, `remove NUMBER`.",
            places=("change", "issue"),
            begin=answer_memory,
        ),
    },
)
