"""What each signal does to a lane's runs. Nothing here touches the network."""

from collections.abc import Iterable
from dataclasses import dataclass

from pipeline_worker.engine.run import Output, Run, new_run_id
from pipeline_worker.engine.workflow import Workflow
from pipeline_worker.standing import Status
from pipeline_worker.store.lane import Lane, Signal, Subject
from workers.catalogue import Catalogue
from workers.runs import active_runs, unstarted
from workers.steps.gate import decide
from workers.values import Attempts, Hushed, Request, Seen, Stopped

COMMANDS_REMEMBERED = 200


@dataclass(frozen=True)
class Inbox:
    lane: Lane
    catalogue: Catalogue
    now: float

    def obey(self, signal: Signal) -> None:
        if signal.command:
            if signal.command in self.lane.obeyed:
                return
            self.lane.obeyed = [*self.lane.obeyed[1 - COMMANDS_REMEMBERED :], signal.command]
        if signal.renews:
            self.lane.forget(Attempts)
        runs = active_runs(self.lane, signal.subject)
        if signal.run and signal.kind != "start":
            runs = [run for run in runs if run.id == signal.run]
        match signal.kind:
            case "start":
                self._start(signal, runs)
            case "stop":
                self._stop(signal, runs)
            case "continue":
                self._continue(signal, runs)
            case "decide":
                self._answer(signal, decide(runs, signal.input(Request), signal.at, self.now))
            case "control":
                self._control(signal, runs)
            case "wake" | "moved":
                # A branch can carry several changes, and an event may not say which one it is about.
                for run in self.lane.runs:
                    run.wake()

    def _start(self, signal: Signal, runs: list[Run]) -> None:
        given = next((one.read(Workflow) for one in signal.inputs if one.type == Workflow.__name__), None)
        workflow = given or self.catalogue.workflows[signal.workflow]
        if workflow.report and self._held_back(signal):
            return
        twins = [run for run in runs if run.workflow.name == signal.workflow]
        if signal.command:
            self.lane.forget(Stopped, signal.subject)
            request = signal.input(Request)
            for twin in twins:
                if twin.state != "running" and _same_wish(twin.latest(Request), request):
                    self._hush(twin, "A newer request took over.")
        else:
            for twin in twins:
                twin.wake()
            self.lane.runs = [
                r for r in self.lane.runs if not (r in twins and unstarted(r) and not r.latest(Request))
            ]
        inputs = [one for one in signal.inputs if one.type != Workflow.__name__]
        self._add(workflow, signal.subject, inputs, signal.run)

    def _held_back(self, signal: Signal) -> bool:
        """By a `stop` that routing could not yet know of."""
        stopped = self.lane.note(Stopped, signal.subject)
        if stopped is None:
            return False
        return signal.at < stopped.at or (not signal.command and stopped.head == _head_seen(signal))

    def _stop(self, signal: Signal, runs: list[Run]) -> None:
        runs = [run for run in runs if run.workflow.report]  # the others are brief, and only tidy up
        for run in runs:
            self._hush(run, "A maintainer asked me to.")
        self.lane.keep(Stopped(_head_seen(signal) or "", signal.at), signal.subject)
        done = (
            f"Stopped {', '.join(f'`{run.workflow.name}`' for run in runs)}."
            if runs
            else "Nothing was running."
        )
        if signal.subject.number:
            done += " I will start nothing here until the next push or command."
            for workflow in self.catalogue.after_stop:
                self._add(self.catalogue.workflows[workflow], signal.subject, ())
        self._answer(signal, done)

    def _continue(self, signal: Signal, runs: list[Run]) -> None:
        parked = [run for run in runs if run.state == "parked"]
        for run in parked:
            run.resume(self.now)
        if not parked:
            self._answer(signal, "Nothing is paused here, so there is nothing to continue.")

    def _control(self, signal: Signal, runs: list[Run]) -> None:
        request = signal.input(Request)
        if control := self.catalogue.verbs[request.verb].control:
            self._answer(signal, control(self.lane, runs, request, self.now))

    def _hush(self, run: Run, reason: str) -> None:
        run.record("hushed", [Hushed()], self.now)
        run.stop(reason, self.now)

    def _answer(self, signal: Signal, text: str) -> None:
        if text:
            self._add(
                self.catalogue.workflows["answer"], signal.subject, (*signal.inputs, Output.of(Status(text)))
            )

    def _add(self, workflow: Workflow, subject: Subject, inputs: Iterable[Output], id: str = "") -> None:
        inputs = (Output.of(subject), *inputs)
        self.lane.runs.append(Run.start(id or new_run_id(), workflow, inputs, self.now))


def _head_seen(signal: Signal) -> str | None:
    return next((one.read(Seen).change.head for one in signal.inputs if one.type == Seen.__name__), None)


def _same_wish(earlier: Request | None, later: Request) -> bool:
    def wish(request: Request) -> tuple[object, ...]:
        line_thread = request.comment if request.comment and request.comment.place == "line" else None
        return request.verb, request.text, request.flags, line_thread

    return earlier is None or wish(earlier) == wish(later)
