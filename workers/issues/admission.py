"""What is looked at before each step: the labels that hold work back, and whether the issue is still open."""

from msgspec.structs import replace

from pipeline_worker.engine.action import Action
from pipeline_worker.errors import NotNow
from pipeline_worker.model import has_label
from pipeline_worker.store.lane import Subject
from workers.context import Context
from workers.issues import messages
from workers.issues.reading import current_issue, next_look, relative, was_stopped
from workers.issues.values import BRANCH, CONCLUDE, WORKFLOWS, IssueChange, Origin, Stage
from workers.routing.messages import bad_config


async def admit(context: Context, action: Action[Context]) -> None:
    if context.subject.issue and context.root.workflow.name in WORKFLOWS:
        await _admit_on_issue(context, action)
    elif context.subject.number and (action.slow or action.name == "push"):
        await _admit_on_change(context)


async def _admit_on_issue(context: Context, action: Action[Context]) -> None:
    issue, stage = await current_issue(context), context.note(Stage)
    if issue.state == "closed":
        await context.start(CONCLUDE, context.subject)
        raise NotNow("", next_look(context))
    if problem := context.repository.problem:
        # Not a park, or one slip in the file would have people continue every issue by hand.
        repo = context.subject.repo
        default = Subject(repo, await context.forge.default_branch(), repo.id)
        await context.services.lanes.follow(context.subject, default)
        raise NotNow(bad_config(problem), next_look(context))
    labels = context.config.issues.labels
    # A child is taken before anybody can label it, so its pickup is when its siblings have merged.
    waits_as_child = stage is not None and stage.name == "blocked"
    unbegun = action.name == "take-issue" or waits_as_child
    for label in (labels.paused, labels.backlog) if unbegun else (labels.paused,):
        if has_label(issue.labels, label):
            raise NotNow(messages.held_by(label), next_look(context))
    origin = context.latest(Origin) or context.note(Origin)
    if origin and context.root.workflow.name == "implement":
        # Whoever pauses or stops a split issue means its parts, where all the work is.
        parent = relative(context, origin.parent)
        await _admit_unless_paused(context, parent, f"#{origin.parent}, which this is a part of,")
        # A run that a person has asked for on the child itself has no such input.
        if context.latest(Origin) and await was_stopped(context, origin.parent):
            raise NotNow(messages.parent_stopped(origin.parent), next_look(context))


async def _admit_unless_paused(context: Context, subject: Subject, name: str = "the issue") -> None:
    await context.services.lanes.follow(context.subject, subject)
    issue, label = await context.forge.issue(subject.issue or 0), context.config.issues.labels.paused
    if issue and has_label(issue.labels, label):
        raise NotNow(messages.held_by(label, name), next_look(context))


async def _admit_on_change(context: Context) -> None:
    """The issue shows the work on its change as a stage, and its pause freezes what nobody asked for."""
    repo, lanes = context.subject.repo, context.services.lanes
    if (named := BRANCH.fullmatch(context.subject.branch)) is None:
        return
    await context.once("issue told", lambda: lanes.wake_followers(context.subject))
    if context.request and context.request.comment:
        return
    subject = Subject(repo, context.change.target, repo.id, issue=int(named[1]))
    lane = await lanes.peek(subject)
    if (published := lane.note(IssueChange, subject)) and published.number == context.subject.number:
        await _admit_unless_paused(context, subject)
        if origin := lane.note(Origin, subject):
            await _admit_unless_paused(context, replace(subject, issue=origin.parent), f"#{origin.parent}")
