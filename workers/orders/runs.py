"""Orders that start, steer and decide runs. Each is tried on the lane as last saved, to refuse at once."""

import asyncio

from msgspec.structs import replace

from pipeline_worker.engine.load import can_run
from pipeline_worker.engine.run import OUTDATED, Output, Run
from pipeline_worker.errors import BadInput, NeedsPerson, NotFound
from pipeline_worker.events import Event
from pipeline_worker.orders import Advance, Decide, Retry, StartPipeline, Stop
from pipeline_worker.settings.repository import CONFIG_FILE
from pipeline_worker.stages import WORKFLOW, inputs_for, title_of
from pipeline_worker.standing import Title, open_offer
from pipeline_worker.store.lane import Signal, Subject, subject_of
from pipeline_worker.text.secrets import mask_known
from workers.orders.errand import Errand, Reply
from workers.repository import Repository
from workers.routing.comments import act_on
from workers.routing.situation import Situation
from workers.runs import active_runs
from workers.steps import gate
from workers.values import Request, Seen


async def start_pipeline(errand: Errand, wish: StartPipeline) -> Reply:
    repo, id = errand.repo, errand.order.new_run
    request = mask_known(wish.request, errand.services.secrets())
    inputs = inputs_for(request, wish.kind, errand.order.by.name)
    default = await errand.services.forges.open(repo).default_branch()
    situation = await _situation(errand, Subject(repo, default, repo.id, work=id))
    if situation.repository.problem:
        raise NeedsPerson(situation.repository.problem)
    situation.signal("start", *inputs, request=errand.request("pipeline"), workflow=WORKFLOW)
    return _reply(f"Started the pipeline “{title_of(request)}”.", id, situation)


async def stop(errand: Errand, wish: Stop) -> Reply:
    run = await _run(errand, wish.run)
    if run.ended:
        raise NeedsPerson("It has ended, so there is nothing to stop.")
    return await _steer(errand, run, errand.request("stop"), f"Stopped `{run.workflow.name}`.")


async def advance(errand: Errand, wish: Advance) -> Reply:
    return await _go_on(errand, await _run(errand, wish.run))


async def retry(errand: Errand, wish: Retry) -> Reply:
    run = await _run(errand, wish.run)
    return await (_start_again if run.ended else _go_on)(errand, run)


async def decide(errand: Errand, wish: Decide) -> Reply:
    run, now = await _run(errand, wish.run), errand.services.now()
    offer = open_offer(run)
    if offer is None or offer.digest != wish.digest:
        raise NeedsPerson(gate.STALE)
    if not wish.approve and offer.verb == "approve" and not wish.reason.strip():
        raise BadInput("Give a reason, which is the instruction for the next attempt.")
    request = errand.request(offer.verb if wish.approve else "deny", wish.reason.strip(), wish.digest)
    if refusal := gate.decide([run], request, now, now):
        raise NeedsPerson(refusal)
    what = f"“{offer.title}”" if offer.title else "the patch"
    message = f"{'Approved' if wish.approve else 'Denied'} {what} ({offer.digest[:12]})"
    return await _steer(errand, run, request, f"{message}: {request.text}" if request.text else f"{message}.")


async def _go_on(errand: Errand, run: Run) -> Reply:
    if run.ended:
        raise NeedsPerson("It has ended, so it cannot go on.")
    if open_offer(run):
        raise NeedsPerson("It is waiting at a gate, which only a decision passes.")
    if run.state != "parked":
        raise NeedsPerson("It is under way, and not stuck.")
    return await _steer(errand, run, errand.request("continue"), f"Resumed `{run.workflow.name}`.")


async def _start_again(errand: Errand, run: Run) -> Reply:
    subject, name, earlier = subject_of(run), run.workflow.name, run.latest(Request)
    if run.state == "done":
        raise NeedsPerson("It finished. Only a run that is paused, failed or stopped can be retried.")
    if earlier and earlier.verb == "merge":
        raise NeedsPerson(
            "A merge is asked for on the change itself. Comment `@pipeline-worker merge` there."
        )
    lane = await errand.services.lanes.peek(subject)
    if twin := next((one for one in active_runs(lane, subject) if one.workflow.name == name), None):
        raise NeedsPerson(f"The run {twin.id} has the same work in hand.")
    situation, verbs = await _situation(errand, subject), errand.catalogue.verbs
    verb = earlier.verb if earlier else next((v for v in verbs if verbs[v].workflow == name), "retry")
    request = errand.request(verb)
    if earlier:
        request = replace(request, text=earlier.text, flags=earlier.flags, comment=earlier.comment)
    if situation.change and verb in verbs:
        if refusal := await act_on(situation, verbs, request):
            raise NeedsPerson(refusal)
    else:
        _repeat(errand, situation, run, request)
    return _reply(f"Started `{name}` again, after the run {run.id}.", errand.order.new_run, situation)


def _repeat(errand: Errand, situation: Situation, run: Run, request: Request) -> None:
    """With the inputs that it had. An issue may have been edited since, by anybody."""
    if not can_run(run.workflow, errand.catalogue.actions):
        raise NeedsPerson(OUTDATED)
    renewed = {kind.__name__ for kind in (Subject, Seen, Request)}
    kept = tuple(one for one in run.history[0].outputs if one.type not in renewed)
    title = Title((run.latest(Title) or Title(situation.subject.branch)).text, errand.order.by.name)
    situation.signal("start", run.workflow, request=request, workflow=run.workflow.name)
    signal = situation.signals.pop()
    situation.signals.append(replace(signal, inputs=(*signal.inputs, *kept, Output.of(title))))


async def _steer(errand: Errand, run: Run, request: Request, message: str) -> Reply:
    situation = await _situation(errand, subject_of(run), closed_too=request.verb == "stop")
    if refusal := await act_on(situation, errand.catalogue.verbs, request):
        raise NeedsPerson(refusal)
    return _reply(message, run.id, situation)


def _reply(message: str, run: str, situation: Situation) -> Reply:
    signals: list[Signal] = [replace(signal, run=run) for signal in situation.signals]
    return Reply(message, run, signals=signals)


async def _run(errand: Errand, id: str) -> Run:
    run = await errand.services.runs.get(id)
    if run is None or subject_of(run).repo.key != errand.repo.key:
        raise NotFound("There is no such run.")
    return run


async def _situation(errand: Errand, subject: Subject, *, closed_too: bool = False) -> Situation:
    services, order = errand.services, errand.order
    forge, change = services.forges.open(subject.repo), None
    if subject.number:
        file, change = await asyncio.gather(forge.read_file(CONFIG_FILE), forge.change(subject.number))
    else:
        file = await forge.read_file(CONFIG_FILE)
    if change and change.state != "open" and not closed_too:
        raise NeedsPerson(f"The {forge.dialect.noun} is {change.state}.")
    event = Event("updated", subject.repo, errand.command, services.now(), order.by.user)
    return Situation(event, Repository(services, subject, file), change, subject, retry=True)
