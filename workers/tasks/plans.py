"""The steps around the two loops that take a task file to a draft change."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from msgspec.structs import replace
from pydantic import Field

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.errors import BadInput
from pipeline_worker.model import Value
from pipeline_worker.standing import Result, Status, Title
from pipeline_worker.text.markdown import bullets, code, inline, prose
from pipeline_worker.text.wording import counted, paragraphs
from workers.context import Context
from workers.custom.templates import Template, render
from workers.custom.values import Variables
from workers.steps.checkout import current_commit, may_execute
from workers.steps.propose import Opened, Proposal
from workers.steps.push import why_not_push
from workers.steps.report import footer, standing, tell_in_reply
from workers.tasks.messages import MAX_LISTED, evidence_text, review_text
from workers.tasks.report import Blocker, as_markdown, manual_checks, notes_on, opened_for_draft, report_of
from workers.tasks.taskfile import MAX_TASKS, TaskEntry, read_task_file
from workers.tasks.values import (
    Evidence,
    Implemented,
    ReviewLoop,
    ReviewRules,
    TaskCommit,
    TaskList,
    TaskPlan,
)
from workers.tasks.verdicts import evidence_note, gather_evidence
from workers.values import Head, OnBranch

NO_FILE = "Name the task file: `@pipeline-worker run tasks file=PATH`."


class ReadArguments(Arguments):
    file: Template = Field("", description="A task file in the repository. The other keys replace its own.")
    parent_branch: Template = ""
    pr_title: Template = ""
    pr_summary: Template = ""
    tracker_url: Template = ""
    pr_label_clean: Template = ""
    pr_label_blocked: Template = ""
    change_profile_hints: Template = ""
    verify_command: str = ""
    tasks: list[TaskEntry] = []


@action("read-tasks", "done", "failed", slow=True)
async def read_tasks(context: Context, arguments: ReadArguments) -> Done:
    """Reads a task list for the `tasks` workflow, from a file or from the step itself."""
    given = arguments.model_dump(exclude_defaults=True)
    for key in given.keys() - {"tasks", "verify_command"}:
        given[key] = await render(context, given[key])
    try:
        plan = await _read(context, given)
    except BadInput as problem:
        return _refusal(str(problem))
    return Done("done", plan, TaskList(plan.tasks, _goal(plan)))


def _goal(plan: TaskPlan) -> str:
    return paragraphs(plan.pr_title, plan.pr_summary, plan.tracker_url)


async def _read(context: Context, given: Mapping[str, Any]) -> TaskPlan:
    inputs = dict(given)
    if not (path := inputs.pop("file", "").removeprefix("./")):
        if "tasks" not in inputs:
            raise BadInput(NO_FILE)
        return read_task_file(b"", f"The step `{context.run.step}`", inputs)
    content = await (await context.code.clone()).read(current_commit(context), path)
    if content is None:
        raise BadInput(f"There is no file {code(path)} on {code(context.subject.branch)}. Push it first.")
    # The run's own repository is the only one that it can work on.
    return replace(read_task_file(content, path, inputs), repo_path="")


def _asked_for(context: Context) -> dict[str, str]:
    """A workflow that includes `tasks` has variables of its own, which are no inputs of the list."""
    given = (context.latest(Variables) or Variables({})).values
    return given if context.root.workflow.name == "tasks" else {"file": given.get("file", "")}


def _refusal(problem: str) -> Done:
    status = Status(paragraphs("**I have not started the tasks.**", prose(problem)))
    return Done("failed", status, Result("refused"), note=problem)


@action("begin-tasks", "done", "failed", slow=True)
async def begin_tasks(context: Context, arguments: Arguments) -> Done:
    """Checks that a task list can be carried through, before anything is spent on it."""
    if context.fork:
        return _refusal("This branch is in a fork. Ask on an issue instead.")
    try:
        plan = context.latest(TaskPlan) or await _read(context, _asked_for(context))
    except BadInput as problem:
        return _refusal(str(problem))
    if barrier := await why_not_push(context, to=plan.parent_branch):
        return _refusal(f"{barrier[0].upper()}{barrier[1:]}. Choose another `parent_branch`.")
    if plan.parent_branch == context.subject.branch:
        return _refusal("The work is to be merged into that branch. Choose another `parent_branch`.")
    clone, branch = await context.code.clone(), await context.forge.branch(plan.parent_branch)
    builds_on = branch and not context.draft and not await clone.is_ancestor(branch.head, context.head)
    head = branch.head if branch and builds_on else context.head
    goal = _goal(plan)
    rules = ReviewRules(
        paragraphs(goal, *(f"Task: {task.title}\n{task.output}" for task in plan.tasks)),
        hints=plan.change_profile_hints,
        verify=(plan.verify_command,) if plan.verify_command else (),
        # On a change, the work is proposed for that change's own branch.
        since=await clone.merge_base(context.head, head) if context.subject.number else "",
    )
    title = Title(plan.pr_title, context.request.user.login if context.request else "")
    outputs = (plan, Head(head), TaskList(plan.tasks, goal), rules, title, OnBranch(plan.parent_branch))
    return Done("done", *outputs, note=f"{counted(len(plan.tasks), 'task')} for {plan.parent_branch}.")


@action("verify-tasks", "passed", "failed", slow=True)
async def verify_tasks(context: Context, arguments: Arguments) -> Done:
    """Keeps broken code from the reviewers. Where nothing may run, they read it all the same."""
    evidence = await gather_evidence(context, again=True)
    if evidence.passed or not evidence.results or not may_execute(context):
        return Done("passed", evidence, note=evidence_note(evidence))
    return Done("failed", evidence, note=evidence_note(evidence))


@action("describe-tasks")
async def describe_tasks(context: Context, arguments: Arguments) -> Done:
    """Writes the title, description and label of a task list's draft change."""
    plan, work, loop = context.need(TaskPlan), context.need(Implemented), context.need(ReviewLoop)
    tries = len(context.all(Proposal))
    stamp = f"Run {context.root.id}" + f", try {tries + 1}" * bool(tries)
    sections = {
        "Tasks": bullets([inline(one.title) for one in work.commits], MAX_TASKS),
        "Review": review_text(loop),
        "Final verify": evidence_text(context.need(Evidence)),
        "Notes": bullets(
            [*manual_checks(plan, {one.title for one in work.commits}), *notes_on(context.run, work)],
            MAX_LISTED,
        ),
    }
    description = paragraphs(
        prose(plan.pr_summary),
        plan.tracker_url and f"Tracker: {inline(plan.tracker_url)}",
        *(f"### {title}\n\n{text}" for title, text in sections.items() if text),
        await footer(context, stamp),
    )
    label, other = (plan.pr_label_clean, plan.pr_label_blocked)[:: 1 if loop.clean else -1]
    proposal = Proposal(
        plan.parent_branch, plan.pr_title, description, (label,), draft=True, unlabel=(other,), stamp=stamp
    )
    return Done("done", proposal)


@action("conclude-tasks", "clean", "blocked", "again")
async def conclude_tasks(context: Context, arguments: Arguments) -> Done:
    """Writes a task list's report. Entered again by a person, it sends the work round within its limits."""
    here = takewhile(lambda record: record.step == context.run.step, reversed(context.run.history))
    if any(record.outcome == "blocked" for record in here):
        return Done("again")
    plan, opened = context.need(TaskPlan), opened_for_draft(context.run)
    for output in await _as_pushed(context, opened) if opened else [Blocker(_why_unopened(context))]:
        context.run.record("concluded", [output], context.now())
    report = report_of(context.run, plan)
    return Done(report.verdict, Status(as_markdown(report)), Result(report.verdict))


def _why_unopened(context: Context) -> str:
    if blocker := context.need(Implemented).blocker:
        return blocker
    if context.latest(ReviewLoop) is None:
        return "The verify command does not pass on the combined change, so no reviewer was called."
    status = context.latest(Status)
    return status.text if status and context.draft else "Together, the commits change nothing."


async def _as_pushed(context: Context, opened: Opened) -> list[Value]:
    """Where the forge has signed our commits, the report must give the ids that it chose."""
    if opened.commit == opened.source:
        return []
    clone, work, loop = await context.code.clone(), context.need(Implemented), context.need(ReviewLoop)
    ours, theirs = [await clone.log(context.head, tip) for tip in (opened.source, opened.commit)]
    ids = {one.sha: other.sha for one, other in zip(ours[::-1], theirs[::-1], strict=False)}

    def renamed(commits: tuple[TaskCommit, ...]) -> tuple[TaskCommit, ...]:
        return tuple(replace(one, commit=ids.get(one.commit, one.commit)) for one in commits)

    return [replace(work, commits=renamed(work.commits)), replace(loop, commits=renamed(loop.commits))]


@action("report-tasks")
async def report_tasks(context: Context, arguments: Arguments) -> Done:
    """Answers whoever asked. A run that is paused also shows how far it came."""
    plan, text = context.latest(TaskPlan), await standing(context)
    if plan and context.run.state == "parked":
        text = paragraphs(text, as_markdown(replace(report_of(context.run, plan), blocker="")))
    await tell_in_reply(context, text)
    return Done()
