"""We run the checks ourselves, so that nothing rests on what an agent says it ran."""

from collections.abc import Sequence

from pipeline_worker.checks import Check, detect_checks
from pipeline_worker.text.markdown import bullets, code
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.steps.checkout import current_commit, may_execute
from workers.steps.checks import Checked, failures_text, installs_the_same, project_checks, run_checks

NO_CHECKS = "**I ran nothing**, as I found no checks. `checks` in `.pipeline-worker.yml` can name them."


async def checks_of_work(context: Context) -> list[Check]:
    """The work may have brought the project its first checks."""
    checks = await project_checks(context)
    if checks or context.config.checks is not None:
        return checks
    return await detect_checks(await context.code.clone(), current_commit(context))


async def install_approved(context: Context) -> None:
    """Call it before the turn. Work that a person has approved may bring dependencies of its own."""
    if context.draft and may_execute(context) and not await installs_the_same(context, context.draft.commit):
        workspace = await context.code.workspace(context.draft.commit, execute=True)
        await workspace.prepare(context.config.setup, shared=False)


async def check_work(context: Context, commands: Sequence[str]) -> tuple[Checked, ...]:
    checks = {check.command: check for check in await checks_of_work(context)}
    checks |= {command: Check("the agent's", command) for command in commands if command not in checks}
    return tuple(await run_checks(context, current_commit(context), checks.values(), again=True))


def results_text(results: Sequence[Checked]) -> str:
    if not results:
        return NO_CHECKS
    lines = [
        f"{code(one.command[:300])} "
        + (f"was not run: {one.reason.rstrip('.')}." if one.state == "not run" else f"{one.state}.")
        for one in results
    ]
    failures = failures_text([one for one in results if one.state == "failed"][:2], 20)
    return paragraphs("**Checks, as I ran them:**", bullets(lines, 20), failures)
