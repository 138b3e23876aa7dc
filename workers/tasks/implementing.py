"""Does tasks in waves, each task in a checkout of its own, and stacks one commit for each."""

import re
from graphlib import CycleError

from msgspec.structs import replace
from pydantic import BaseModel, Field

from pipeline_worker.agents.prompts import paragraphs
from pipeline_worker.checks import Check
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import BadInput
from pipeline_worker.model import Value
from pipeline_worker.text.markdown import code, prose
from workers.context import Context
from workers.steps.agent import prompt_file, section, take_turn
from workers.steps.checkout import current_commit
from workers.steps.checks import Checked, failures_text, run_checks
from workers.steps.drafts import last_words, make_draft
from workers.steps.report import listed
from workers.tasks.messages import one_line
from workers.tasks.ordering import is_path, next_wave, outside
from workers.tasks.values import Implemented, Task, TaskCommit, TaskList
from workers.values import Draft

TURNS_PER_TASK = 2
MAX_FOLLOW_UPS = 5
MAX_SUMMARIES_CHARS = 4000
"""For all of a list's tasks, since the run keeps them again after every wave."""
SAYS_BLOCKED = re.compile(r"^\W{0,4}(?:BLOCKED|BLOCKER)\b\W*(.*)", re.MULTILINE)


class TaskAnswer(BaseModel):
    summary: str = Field("", description="What you did, in a sentence or two, for the commit's body.")
    blocker: str = Field("", description="Only if the task cannot be done: why, and what would unblock it.")
    follow_ups: list[str] = Field([], description="Work that is needed and that no task covers.")


class Assignment(Value):
    wave: int
    title: str
    place: int
    """In its wave, which chooses its checkout."""


class TaskResult(Value):
    """One task's work, as a commit that follows the draft from which its wave set out."""

    wave: int
    title: str
    commit: str = ""
    bundle: str = ""
    summary: str = ""
    blocker: str = ""
    notes: tuple[str, ...] = ()


@action("assign-tasks", "assigned", "finished")
async def assign_tasks(context: Context, arguments: Arguments) -> Done:
    """Chooses the tasks that can be done now, side by side."""
    tasks, lists = context.need(TaskList).tasks, len(context.all(TaskList))
    before = context.latest(Implemented)
    progress = replace(before, blocker="") if before and before.lists == lists else Implemented(lists)
    try:
        wave = next_wave(tasks, {one.title for one in progress.commits}, progress.collided)
    except (KeyError, CycleError):
        raise BadInput(
            "The tasks depend on each other in a cycle, or on a task that is not listed."
        ) from None
    news = [progress] if progress != before else []
    if not wave:
        return Done("finished", *news)
    number = len(context.all(Assignment))
    assignments = [Assignment(number, task.title, place) for place, task in enumerate(wave)]
    return Done("assigned", *news, *assignments, note=f"Implementing {listed([one.title for one in wave])}.")


@action("implement-task", slow=True)
async def implement_task(context: Context, arguments: Arguments) -> Done:
    """Has an agent do one task, and runs the task's own check."""
    assignment = context.need(Assignment)
    own = context.beside(assignment.place) if assignment.place else context
    result = await _attempt(own, _task(context, assignment.title), assignment.wave)
    if result.blocker:
        return Done("done", result, note=f"{code(result.title)} is blocked.")
    note = f"{code(result.title)} is done."
    bundle = await (await context.code.clone()).bundle(result.commit, [current_commit(context)])
    return Done("done", replace(result, bundle=await context.services.records.put_blob(bundle)), note=note)


def _task(context: Context, title: str) -> Task:
    return next(task for task in context.need(TaskList).tasks if task.title == title)


async def _attempt(context: Context, task: Task, wave: int) -> TaskResult:
    clone, start = await context.code.clone(), current_commit(context)
    commit, result = start, TaskResult(wave, task.title)
    failures: list[Checked] = []
    for _ in range(TURNS_PER_TASK):
        answer = await _ask(context, task, commit, failures)
        notes = [
            f"{code(task.title)} suggests: {one_line(one)}" for one in answer.follow_ups[:MAX_FOLLOW_UPS]
        ]
        result = replace(result, summary=last_words(answer.summary), notes=tuple(notes))
        if answer.blocker:
            return replace(result, blocker=f"is blocked.\n\n{prose(answer.blocker)}")
        tree = await (await context.code.checkout()).snapshot()
        if tree == await clone.tree(start):
            said = result.summary and prose(f"The agent said: {result.summary}")
            return replace(result, blocker=paragraphs("has no commit: the agent changed no file.", said))
        commit = await clone.stand_in(tree, start)
        checked = await run_checks(context, commit, [Check("verify", task.verify)] if task.verify else [])
        if not (failures := [one for one in checked if one.state == "failed"]):
            notes += [
                f"{code(one.command)} was not run: {one.reason.rstrip('.')}." for one in checked if one.reason
            ]
            return replace(result, commit=commit, notes=tuple(notes))
    return replace(result, blocker=f"does not pass its own check.\n\n{failures_text(failures, 30)}")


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


@action("commit-tasks", "committed", "blocked", slow=True)
async def commit_tasks(context: Context, arguments: Arguments) -> Done:
    """Stacks one commit for each finished task. Work that was finished beside a blocked task is kept."""
    wave, before = context.need(Assignment).wave, context.need(Implemented)
    progress, draft = before, context.draft
    for result in (one for one in context.all(TaskResult) if one.wave == wave):
        if result.blocker:
            blocker = paragraphs(progress.blocker, f"The task {code(result.title)} {result.blocker}")
            progress = replace(progress, blocker=blocker, notes=progress.notes + result.notes)
        elif stacked := await _stack(context, result, draft):
            progress, draft = await _confirmed(context, progress, result, stacked), stacked
        else:
            note = f"{code(result.title)} collided with a task done beside it, and was done again."
            progress = replace(
                progress, collided=(*progress.collided, result.title), notes=(*progress.notes, note)
            )
    made = [f"{one.commit[:7]} {one.title}" for one in progress.commits[len(before.commits) :]]
    note = "\n".join(filter(None, [*(f"Committed {line}" for line in made), progress.blocker]))
    return Done("blocked" if progress.blocker else "committed", progress, *filter(None, [draft]), note=note)


async def _stack(context: Context, result: TaskResult, below: Draft | None) -> Draft | None:
    """None if the task's edits conflict with those of its wave that are below it, or add nothing to them."""
    clone, start = await context.code.clone(), current_commit(context)
    await clone.unbundle(await context.services.records.blob(result.bundle))
    if below is None or below.commit == start:
        tree: str | None = await clone.tree(result.commit)
    else:
        tree = await clone.reapply(start, result.commit, below.commit)
    if tree is None or (below and tree == below.tree):
        return None
    return await make_draft(context, tree, result.title, result.summary, on_top=True, below=below)


async def _confirmed(
    context: Context, progress: Implemented, result: TaskResult, draft: Draft
) -> Implemented:
    """The commit is ours, whatever the agent claims, and its files are read back from git."""
    changed = await (await context.code.clone()).diff(current_commit(context), result.commit)
    files, notes = tuple(file.path for file in changed), result.notes
    if strays := outside(_task(context, result.title).surface, files):
        notes += (f"{code(result.title)} also changed {listed(strays)}, outside its surface.",)
    share = MAX_SUMMARIES_CHARS // len(context.need(TaskList).tasks)
    commit = TaskCommit(result.title, draft.commit, result.summary[:share])
    return replace(progress, commits=(*progress.commits, commit), notes=progress.notes + notes)
