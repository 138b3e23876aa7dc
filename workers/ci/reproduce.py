"""Shows CI's failure on the worker, and lets a formatter mend it before any tokens are spent."""

from collections.abc import Iterable

from pipeline_worker.checks import Check, checks_behind, run_autofix
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.text.markdown import code
from workers.ci.attempts import count_attempt, tried_patches
from workers.ci.diagnosis import Diagnosis, Failure
from workers.context import Context
from workers.steps.checkout import checkout, may_execute
from workers.steps.checks import Goal, project_checks, run_checks
from workers.steps.drafts import make_draft


async def checks_for(context: Context, failures: Iterable[Failure]) -> list[Check]:
    """The project's checks that these CI jobs run, as far as names and logs tell."""
    checks = await project_checks(context)
    behind = [
        check
        for one in failures
        for check in checks_behind(checks, one.job.name, f"{one.found.command}\n{one.found.excerpt}")
    ]
    return [check for check in checks if check in behind]


async def reproducing_checks(context: Context, diagnosis: Diagnosis) -> list[Check]:
    """Those that fail here on the head: by name, or when no name fits, by failing in the same way."""
    named = await checks_for(context, diagnosis.fixable)
    checks = named or await project_checks(context)
    return [
        check
        for check, result in zip(checks, await run_checks(context, context.head, checks), strict=True)
        if result.state == "failed" and (named or set(result.causes) & set(diagnosis.causes))
    ]


@action("reproduce", slow=True)
async def reproduce(context: Context, arguments: Arguments) -> Done:
    """Finds the checks that show the diagnosed failure here."""
    diagnosis = context.need(Diagnosis)
    commands = tuple(check.command for check in await reproducing_checks(context, diagnosis))
    goal = Goal(commands, diagnosis.causes)
    if context.draft:  # a later attempt, and this has been said
        return Done("done", goal)
    if commands:
        return Done("done", goal, note=f"Reproduced with {', '.join(map(code, commands))}")
    return Done("done", goal, note="No check of the project's reproduces it here.")


@action("autofix", "changed", "unchanged", slow=True)
async def autofix(context: Context, arguments: Arguments) -> Done:
    """Runs the `autofix` commands of the checks that reproduce the failure."""
    failing = context.need(Goal).commands
    checks = [check for check in await project_checks(context) if check.autofix and check.command in failing]
    if not checks or context.draft or not may_execute(context):
        return Done("unchanged")
    clone, files = await context.code.clone(), await _files_to_mend(context)
    if not files:
        return Done("unchanged")
    workspace = await checkout(context, context.head, installed=True)
    context.code.showing = None
    for check in checks:
        await run_autofix(workspace, check, files, context.services.settings.limits.check_minutes * 60)
    tree = await clone.restrict(context.head, await workspace.snapshot(), files)
    names = " and ".join(check.name for check in checks)
    draft = await make_draft(context, tree, f"apply the automatic fixes for {names}")
    if not draft.commit or draft.patch in tried_patches(context):
        return Done("unchanged")
    count_attempt(context, draft, "Made by the project's autofix command.")
    note = f"The autofix for {names} changed {', '.join(draft.files[:10])}, with no model."
    return Done("changed", draft, note=note)


async def _files_to_mend(context: Context) -> list[str]:
    """The change's own files. On a branch, those that the log names."""
    if context.subject.number is not None:
        present = set(await (await context.code.clone()).files(context.head))
        return [file.path for file in await context.code.diff() if file.path in present]
    excerpt = context.need(Diagnosis).overall.excerpt
    return [path for path in await (await context.code.clone()).files(context.head) if path in excerpt]
