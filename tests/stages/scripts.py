"""A request, and what a scripted model does at each stage of it."""

from pipeline_worker.stages import STAGES, pipeline_of
from pipeline_worker.store.runs import RunQuery

REQUEST = "Add a `double` function\n\nIt takes ONE number,  and prints {twice} that: $((n * 2))."
TEST = (
    '. ./total.sh\n[ "$(total 2 3)" = 5 ] && [ "$(double 4)" = 8 ] || { echo "FAIL: no double"; exit 1; }\n'
)
CODE = "total() { echo $(($1 + $2)); }\ndouble() { echo $(($1 * 2)); }\n"
FACT = "Tests are shell scripts under tests/."
WRITES = {"test": {"tests/double.sh": TEST}, "implement": {"total.sh": CODE}}
CHECKS = "checks: [{name: test, run: 'for t in tests/*.sh; do sh $t || exit 1; done'}]\n"


def will(model, stage, write=None, **answer):
    model.will(
        when=f"Do the {stage} stage now.",
        write=WRITES.get(stage) if write is None else write,
        answer={
            "report": f"My {stage} report.",
            **({"facts": [FACT]} if stage == "remember" else {}),
            **answer,
        },
    )


def will_do(model, stages=STAGES):
    for stage in stages:
        will(model, stage)


async def start(world, words=REQUEST):
    if world.repo is None:
        await world.project(checks=CHECKS)
    issue = await world.open_issue("Doubling", "We need to double numbers.")
    await world.say(issue, f"pipeline {words}")
    return issue


async def approve(world, issue, times=1):
    for _ in range(times):
        await world.say(issue, "approve")


async def view(world):
    runs = world.services.runs
    page = await runs.list(RunQuery(workflows=("pipeline",)))
    return pipeline_of(await runs.get(page.views[0].id))


async def states(world):
    return [stage.state for stage in (await view(world)).stages]
