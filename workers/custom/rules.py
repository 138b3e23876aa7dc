"""What holds for every run of a user's file, whichever steps it leaves out."""

from pipeline_worker.engine.action import Action, Arguments, Done
from pipeline_worker.errors import Moot, NeedsPerson
from workers.ci.attempts import begin_attempt, count_attempt, is_our_change, tried_patches
from workers.context import Context
from workers.custom.values import OwnFile, Variables
from workers.issues.values import Origin
from workers.local.values import is_local
from workers.steps.push import Pushed

PUSHING = ("push", "open-change", "publish-change")
OPENING = ("open-change", "publish-change")


async def admit(context: Context, action: Action[Context]) -> None:
    if context.latest(OwnFile) is None:
        return
    if not context.root.resumes:
        await _break_chain(context, action.name)
    if why := _why_not(context, action.name):
        raise Moot(f"The step `{context.run.step}` cannot run, as {why}.")
    if is_local(context):
        return
    if not context.root.visits:
        await _require_files(context)
    if action.name in PUSHING:
        await _count_as_fix_attempt(context)


async def _break_chain(context: Context, action: str) -> None:
    """Each new change or issue has bounds of its own, so a chain of them would have none."""
    if (
        action in OPENING
        and context.subject.number
        and not _is_asked(context)
        and await is_our_change(context)
    ):
        raise NeedsPerson("I opened this change myself, and I open no further one unless a maintainer asks.")
    if action == "open-children" and context.latest(Origin):
        raise NeedsPerson("This issue is a part of another, and I split it again only if a maintainer asks.")


def _why_not(context: Context, action: str) -> str:
    if action == "open-incident" and (context.subject.thread or context.subject.apart):
        return "incidents are only for a branch"
    if action == "answer-threads" and context.draft:
        return "the edits that it would call fixes have not been pushed"
    if action == "say-updated" and not ((pushed := context.latest(Pushed)) and pushed.draft.merges):
        return "no merge of the target has been pushed"
    return ""


def _is_asked(context: Context) -> bool:
    return context.request is not None and context.request.verb != "fix ci"


async def _require_files(context: Context) -> None:
    variables = context.latest(Variables) or Variables({})
    if paths := {variables.values[name].removeprefix("./"): name for name in variables.required}:
        found = await (await context.code.clone()).read_many(context.head, paths)
        if missing := next((path for path in paths if path not in found), None):
            raise Moot(f"The variable `{paths[missing]}` names `{missing}`, and there is no such file.")


async def _count_as_fix_attempt(context: Context) -> None:
    """A push that nobody asked for can start its own workflow again, so it obeys the `ci` settings."""
    draft = context.draft
    if _is_asked(context) or draft is None or not context.subject.number:
        return
    if (counted := tried_patches(context).get(draft.patch)) and counted.base == draft.base:
        return
    begun = await begin_attempt.perform(context, Arguments())
    assert isinstance(begun, Done)
    context.run.record("attempt", begun.outputs, context.now())
    count_attempt(context, draft, "")
