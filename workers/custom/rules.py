"""What holds for every run of a user's file, whichever steps it leaves out."""

from pipeline_worker.engine.action import Action, Arguments, Done
from pipeline_worker.errors import Moot
from workers.ci.attempts import begin_attempt, count_attempt, tried_patches
from workers.context import Context
from workers.custom.values import OwnFile, Variables
from workers.local.values import is_local

PUSHING = ("push", "open-change")


async def admit(context: Context, action: Action[Context]) -> None:
    if is_local(context) or context.latest(OwnFile) is None:
        return
    if not context.root.visits:
        await _require_files(context)
    if action.name in PUSHING:
        await _count_as_fix_attempt(context)


async def _require_files(context: Context) -> None:
    variables = context.latest(Variables) or Variables({})
    if paths := {variables.values[name].removeprefix("./"): name for name in variables.required}:
        found = await (await context.code.clone()).read_many(context.head, paths)
        if missing := next((path for path in paths if path not in found), None):
            raise Moot(f"The variable `{paths[missing]}` names `{missing}`, and there is no such file.")


async def _count_as_fix_attempt(context: Context) -> None:
    """A push that nobody asked for can start its own workflow again, so it obeys the `ci` settings."""
    draft, request = context.draft, context.request
    asked = request is not None and request.verb != "fix ci"
    if asked or draft is None or not context.subject.number or draft.patch in tried_patches(context):
        return
    begun = await begin_attempt.perform(context, Arguments())
    assert isinstance(begun, Done)
    context.run.record("attempt", begun.outputs, context.now())
    count_attempt(context, draft, "")
