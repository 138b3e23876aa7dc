"""One task, in the checkout that it is given, until its own check passes."""

import re

from msgspec.structs import replace
from pydantic import BaseModel, Field

from pipeline_worker.checks import Check
from pipeline_worker.text.markdown import code, inline, prose
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.steps.agent import take_turn
from workers.steps.checks import Checked, failures_text, run_checks
from workers.steps.drafts import last_words
from workers.steps.sections import prompt_file, section
from workers.tasks.ordering import is_path
from workers.tasks.values import Implemented, Task, TaskList, TaskResult

TURNS_PER_TASK = 2
MAX_FOLLOW_UPS = 5
WORKS_OWN_FAULT = re.compile(
    r"it did not finish|it reached the|it found no tests|[^/\s]+/\S+ is not installed"
)
"""Why a command gave no verdict, where the agent can mend that: a hang, or a missing test or script."""
PHRASE = re.compile(r"[a-z]+ (?!(?:test|check|build|lint|run|verify|vet)\b)[a-z ]+")
"""Such as "page loads". If no program has its first word as a name, it was meant for a person."""
SAYS_BLOCKED = re.compile(r"^\W{0,4}(?:BLOCKED|BLOCKER)\b\W*(.*)", re.MULTILINE)


class TaskAnswer(BaseModel):
    summary: str = Field("", description="What you did, in a sentence or two, for the commit's body.")
    blocker: str = Field("", description="Only if the task cannot be done: why, and what would unblock it.")
    follow_ups: list[str] = Field([], description="Work that is needed and that no task covers.")


async def implement(context: Context, task: Task, start: str) -> TaskResult:
    clone, commit, result = await context.code.clone(), start, TaskResult(task.title, start)
    failures: list[Checked] = []
    for _ in range(TURNS_PER_TASK):
        answer = await _ask(context, task, commit, failures)
        notes = [f"{code(task.title)} suggests: {inline(one)}" for one in answer.follow_ups[:MAX_FOLLOW_UPS]]
        result = replace(result, summary=last_words(answer.summary), notes=tuple(notes))
        if answer.blocker:
            return replace(result, blocker=f"is blocked.\n\n{prose(answer.blocker)}")
        tree = await (await context.code.checkout()).snapshot()
        if tree == await clone.tree(start):
            said = result.summary and prose(f"The agent said: {result.summary}")
            return replace(result, blocker=paragraphs("has no commit: the agent changed no file.", said))
        commit = await clone.stand_in(tree, start)
        checked = await run_checks(context, commit, [Check("verify", task.verify)] if task.verify else [])
        if not (failures := list(filter(None, map(_as_failure, checked)))):
            unrun = [one for one in checked if one.state == "not run"]
            notes += [
                f"Check {code(task.title)} by hand: {code(one.command)} was not run, as {one.reason}."
                for one in unrun
                if PHRASE.fullmatch(one.command)
            ]
            commands = tuple(one.command for one in unrun if not PHRASE.fullmatch(one.command))
            return replace(result, commit=commit, notes=tuple(notes), unrun=commands)
    return replace(result, blocker=f"does not pass its own check.\n\n{failures_text(failures, 30)}")


def _as_failure(check: Checked) -> Checked | None:
    if check.state == "not run" and WORKS_OWN_FAULT.match(check.reason):
        return replace(
            check, excerpt=check.reason.replace("is not installed on the worker", "does not exist")
        )
    return check if check.state == "failed" else None


async def _ask(context: Context, task: Task, commit: str, failures: list[Checked]) -> TaskAnswer:
    done = [f"{one.commit[:7]} {one.title}" for one in context.need(Implemented).commits]
    prompt = paragraphs(
        section("The task", f"{task.title}\n\n{task.output}"),
        section("Its surface", "\n".join(task.surface)),
        section("A command that must then pass", task.verify),
        section("How a person will check it", task.manual),
        section("The larger piece of work", context.need(TaskList).goal),
        f"{len(done)} of its other tasks are done: see `git log`." if done else "",
        f"## Your edits are in the checkout, but\n\n{failures_text(failures)}" if failures else "",
    )
    result = await take_turn(
        context,
        "implement",
        "full",
        TaskAnswer,
        instructions=prompt_file("workers.tasks", "implement-task"),
        prompt=prompt,
        # A folder's own guidance applies to what is in it.
        paths=[f"{one.strip('/')}{end}" for one in task.surface if is_path(one) for end in ("", "/*")],
        commit=commit,
    )
    blocked = SAYS_BLOCKED.search(result.text)
    return result.answer or TaskAnswer(summary=result.text, blocker=blocked[0] if blocked else "")
