"""Runs the project's checks on a draft, and keeps the evidence."""

import asyncio
from collections.abc import Iterable

from msgspec.structs import replace
from pydantic import Field

from pipeline_worker.checks import Check, detect_checks, run_check
from pipeline_worker.checks.own import with_own_commands
from pipeline_worker.distill import distill
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.model import Value
from pipeline_worker.sandbox.setup import recipe_for
from pipeline_worker.settings.patterns import touches
from pipeline_worker.text.markdown import code, fenced
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.local.values import is_local
from workers.steps import messages
from workers.steps.checkout import checkout, current_commit, install, may_execute, why_not_execute


class Checked(Value):
    """What one command did on one version of the files."""

    tree: str
    name: str
    command: str
    state: str
    excerpt: str = ""
    causes: tuple[str, ...] = ()
    reason: str = ""
    """Why it was not run."""

    @property
    def excuse(self) -> str:
        """A sentence for people, if it was not run."""
        return f"{code(self.command)} was not run: {self.reason.rstrip('.')}."


class Goal(Value):
    """Checks that show the failure that we are here to fix, and so must pass."""

    commands: tuple[str, ...]
    causes: tuple[str, ...]


class Reproducer(Value):
    """A narrow command that the agent says shows the failure. We believe only what we see it do."""

    base: str
    command: str


class Verdict(Value):
    """What the checks said of one draft."""

    tree: str
    results: tuple[Checked, ...]
    blocking: tuple[Checked, ...]
    proved: tuple[str, ...]
    """Commands that failed before the patch and passed after it."""
    reproduced: bool = False
    """Whether the failure showed here without the patch."""


async def project_checks(context: Context) -> list[Check]:
    checks = await _repository_checks(context)
    return with_own_commands(checks, context.services.settings.local) if is_local(context) else checks


async def _repository_checks(context: Context) -> list[Check]:
    if context.config.checks is None:
        clone = await context.code.clone()
        return await context.once(("checks", context.head), lambda: detect_checks(clone, context.head))
    touched = [file.path for file in await context.code.diff()] + list(
        context.draft.files if context.draft else ()
    )
    return [
        Check(check.name, check.run, check.autofix)
        for check in context.config.checks
        if not check.paths or context.subject.number is None or touches(check.paths, touched)
    ]


async def run_checks(
    context: Context, commit: str, checks: Iterable[Check], *, again: bool = False
) -> list[Checked]:
    """A command runs once on the same files, however often it is asked about, unless `again`."""
    tree = await (await context.code.clone()).tree(commit)
    results = []
    for check in checks:
        known = (c for c in reversed(context.all(Checked)) if (c.tree, c.command) == (tree, check.command))
        if again or context.code.own_folder or (result := next(known, None)) is None:
            result = await _run(context, commit, tree, check)
            context.run.record("checked", [result], context.now())
        results.append(result)
    return results


async def _run(context: Context, commit: str, tree: str, check: Check) -> Checked:
    if not may_execute(context):
        return Checked(tree, check.name, check.command, "not run", reason=why_not_execute(context))
    workspace = await checkout(context, commit, installed=True)
    result = await run_check(workspace, check, context.services.settings.limits.check_minutes * 60)
    if result.state == "not run" and (setup := await install(context)).state == "failed":
        return Checked(
            tree, check.name, check.command, "not run", reason=f"its set-up, {code(setup.command)}, failed"
        )
    if result.state != "failed":
        return Checked(tree, check.name, check.command, result.state, reason=result.reason)
    found = await asyncio.to_thread(
        distill, result.output.encode(errors="replace"), known=context.services.secrets()
    )
    return Checked(tree, check.name, check.command, "failed", found.excerpt, found.causes)


async def installs_the_same(context: Context, commit: str) -> bool:
    """Checks run with the head's dependencies. Would `commit` have had the same ones installed?"""
    clone, setup = await context.code.clone(), context.config.setup
    ours, theirs = await asyncio.gather(*(recipe_for(clone, one, setup) for one in (context.head, commit)))
    return ours == theirs


def failures_text(failures: Iterable[Checked], lines: int = 200) -> str:
    excerpts = {one.command: "\n".join(one.excerpt.splitlines()[:lines]) for one in failures}
    return paragraphs(*(f"{code(command)} fails:\n\n{fenced(text)}" for command, text in excerpts.items()))


def verdict_on_draft(context: Context) -> Verdict | None:
    verdict, draft = context.latest(Verdict), context.draft
    return verdict if verdict and draft and verdict.tree == draft.tree else None


class CheckArguments(Arguments):
    tolerate_old_failures: bool = Field(
        False,
        description="Let through a check that fails in the same way without the patch.",
    )


@action("checks", "passed", "failed", "unavailable", slow=True)
async def checks(context: Context, arguments: CheckArguments) -> Done:
    """Runs the project's own checks on the run's work."""
    goal, results = context.latest(Goal), await _results_with_patch(context)
    telling = [
        one
        for one in results
        if (one.state == "failed" and arguments.tolerate_old_failures)
        or (one.state == "passed" and goal and (one.command in goal.commands or one.name == "reproduce"))
    ]
    compared = [] if context.code.own_folder else telling  # there, the files of before are gone
    earlier = await run_checks(context, context.head, [Check(one.name, one.command) for one in compared])
    failed_before = {one.command: one for one in earlier if one.state == "failed"}
    blocking = tuple(
        one
        for one in results
        if one.state == "failed" and not _is_old(one, failed_before.get(one.command), goal)
    )
    proved = tuple(one.command for one in results if one.state == "passed" and one.command in failed_before)
    tree = context.draft.tree if context.draft else ""
    verdict = Verdict(tree, tuple(results), blocking, proved, reproduced=bool(goal and goal.commands))
    if blocking:
        note = f"Checks fail: {', '.join(one.name for one in blocking)}."
        return Done("failed", verdict, messages.checks_fail(failures_text(blocking, 30)), note=note)
    if passed := [one.name for one in results if one.state == "passed"]:
        return Done("passed", verdict, note=f"Checks pass: {', '.join(passed)}.")
    return Done("unavailable", verdict, note="No check could be run here, so CI decides.")


async def _results_with_patch(context: Context) -> list[Checked]:
    wanted, narrow = await project_checks(context), context.latest(Reproducer)
    if narrow and narrow.base == context.head and narrow.command not in [one.command for one in wanted]:
        wanted = [*wanted, Check("reproduce", narrow.command)]
    commit = current_commit(context)
    results = await run_checks(context, commit, wanted)
    if all(one.state == "passed" for one in results) or context.code.own_folder or not may_execute(context):
        return results
    if await installs_the_same(context, commit):
        return [await _unless_patch_broke(context, one) for one in results]
    # Otherwise a patch that pins or upgrades a dependency could never pass.
    return [
        replace(one, state="not run", reason=messages.OTHER_DEPENDENCIES) if one.state == "failed" else one
        for one in results
    ]


async def _unless_patch_broke(context: Context, after: Checked) -> Checked:
    """A check that passes without the patch, and hangs or cannot start with it, has failed."""
    if after.state != "not run":
        return after
    [before] = await run_checks(context, context.head, [Check(after.name, after.command)])
    if before.state != "passed":
        return after
    return replace(after, state="failed", excerpt=f"It passes without the patch. With it, {after.reason}.")


def _is_old(after: Checked, before: Checked | None, goal: Goal | None) -> bool:
    if before is None or not set(after.causes) <= set(before.causes):
        return False
    if goal is None:
        return True
    if goal.causes and before.causes:
        return not set(after.causes) & set(goal.causes)
    return after.command not in goal.commands
