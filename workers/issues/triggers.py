"""What starts work on an issue, and whether the text is what the person who asked had before them."""

from msgspec.structs import replace

from pipeline_worker.engine.run import Output, new_run_id
from pipeline_worker.model import Issue, User, Value, has_label
from pipeline_worker.standing import Title
from pipeline_worker.store.lane import Signal, Subject
from pipeline_worker.text.markdown import code
from workers.issues import messages
from workers.issues.values import BRANCH, CONCLUDE, NOTICE_PUSH, WORKFLOWS, IssueChange, IssueText
from workers.routing.situation import Situation
from workers.runs import active_runs
from workers.trust import NO_WRITER, is_writer
from workers.values import Request


async def on_issue(situation: Situation) -> None:
    issue = situation.issue
    assert issue
    if issue.state == "closed":
        if await situation.note(IssueText):
            situation.signal("start", workflow=CONCLUDE)
    elif not await _by_label(situation, issue) and situation.event.kind == "issue-opened":
        await _automatically(situation, issue)


async def on_change_closed(situation: Situation) -> None:
    """A run that is parked hears no news, so the ending has a run of its own."""
    if found := await issue_behind(situation):
        situation.signals.append(Signal("start", found[0], situation.event.received_at, workflow=CONCLUDE))


async def on_push(situation: Situation) -> None:
    """Only a writer's, since going on renews the run's bounds."""
    event = situation.event
    found = await issue_behind(situation) if event.kind == "pushed" else None
    if found and await is_writer(situation.repository.forge, event.actor):
        situation.signals.append(Signal("start", found[0], event.received_at, workflow=NOTICE_PUSH))


async def issue_behind(situation: Situation) -> tuple[Subject, IssueChange] | None:
    """The issue that we opened this change for."""
    change, repo = situation.change, situation.subject.repo
    named = change and BRANCH.fullmatch(change.branch)
    if change is None or not named:
        return None
    subject = Subject(repo, change.target, repo.id, issue=int(named[1]))
    published = (await situation.repository.services.lanes.peek(subject)).note(IssueChange, subject)
    return (subject, published) if published and published.number == change.number else None


async def _by_label(situation: Situation, issue: Issue) -> bool:
    """Whether the event added one of our labels."""
    event = situation.event
    if not event.labels:
        return False
    workflow = _workflow_for(situation, event.labels)
    if workflow is None:
        return False
    label = getattr(situation.repository.config.issues.labels, workflow)
    what, actor = f"the label {code(label)}", event.actor
    if not has_label(issue.labels, label):
        await situation.ignore(what, "it was taken off before I looked")
    elif actor is None or not await is_writer(situation.repository.forge, actor):
        await situation.ignore(what, NO_WRITER)
        return False
    elif situation.issue_was_edited:
        await situation.ignore(what, "the issue was edited before I read it")
        situation.notice("refusal", messages.EDITED)
    else:
        await _start(situation, issue, workflow, actor, f"of {what} from {code(actor.login)}")
    return True


def _workflow_for(situation: Situation, labels: tuple[str, ...]) -> str | None:
    """Of several labels at once, the one that does least."""
    names = situation.repository.config.issues.labels
    return next((one for one in reversed(WORKFLOWS) if has_label(labels, getattr(names, one))), None)


async def _automatically(situation: Situation, issue: Issue) -> None:
    settings, what = situation.repository.config.issues, "a new issue"
    if situation.event.ours:
        return  # its parent starts it
    if not settings.auto_start:
        await situation.ignore(what, "nobody has asked, and `issues.auto_start` is off")
    elif _workflow_for(situation, issue.labels) in ("question", "discussion"):
        await situation.ignore(what, "its label asks for talk, and not for a change")
    elif not await _is_allowed(situation, issue.author):
        await situation.ignore(what, f"{code(issue.author.login)} is not one of `issues.allowed_authors`")
    elif situation.issue_was_edited:
        await situation.ignore(what, "it was edited before I read it")
        situation.notice("refusal", messages.EDITED)
    else:
        await _start(situation, issue, "implement", issue.author, "this repository sets `issues.auto_start`")


async def _is_allowed(situation: Situation, author: User) -> bool:
    if allowed := situation.repository.config.issues.allowed_authors:
        return author.login.casefold() in map(str.casefold, allowed)
    return await is_writer(situation.repository.forge, author)


async def _start(situation: Situation, issue: Issue, workflow: str, user: User, reason: str) -> None:
    request = Request(f"issue-{situation.event.delivery}", workflow, user)
    _ask_for(situation, situation.subject, workflow, IssueText.of(issue), request)
    await situation.record(f"Started `{workflow}` because {reason}.")


def _ask_for(
    situation: Situation, subject: Subject, workflow: str, brief: IssueText, request: Request
) -> None:
    """Not as a command, which would stop a twin: the new run sees whether it has anything to add."""
    inputs: tuple[Value, ...] = (request, brief, Title(brief.title, request.user.login))
    at, outputs = situation.event.received_at, tuple(map(Output.of, inputs))
    situation.signals.append(Signal("start", subject, at, "", workflow, outputs, run=new_run_id()))


async def begin_implementing(situation: Situation, request: Request) -> str:
    issue = situation.issue
    if issue is None:
        return await _send_plan_on(situation, request)
    if issue.state == "closed":
        return messages.CLOSED
    if situation.issue_was_edited:
        return messages.EDITED
    _ask_for(situation, situation.subject, "implement", IssueText.of(issue, request.text), request)
    return ""


async def _send_plan_on(situation: Situation, request: Request) -> str:
    """The person has the plan before them and not the issue, so its text stays the one that was discussed."""
    found, dialect = await issue_behind(situation), situation.repository.forge.dialect
    if found is None or not found[1].plan:
        return messages.implement_elsewhere(dialect.noun)
    subject = found[0]
    brief = (await situation.repository.services.lanes.peek(subject)).note(IssueText, subject)
    assert brief
    brief, request = replace(brief, instructions=request.text), replace(request, comment=None)
    _ask_for(situation, subject, "implement", brief, request)
    return messages.sent_on(subject.issue or 0, dialect.noun)


async def begin_asking(situation: Situation, request: Request) -> str:
    """A question to the bot, on a change or an issue."""
    issue, subject = situation.issue, situation.subject
    if issue is None:
        situation.signal("start", request=request, workflow="ask")
        return ""
    runs = active_runs(await situation.repository.services.lanes.peek(subject), subject)
    if any(
        run.state != "parked" and (run.workflow.name in WORKFLOWS[1:] or run.step == "listen") for run in runs
    ):
        return ""  # it is the reply that a run listens for
    if situation.issue_was_edited:
        return messages.EDITED
    situation.signal("start", IssueText.of(issue), request=request, workflow="ask-issue")
    return ""
