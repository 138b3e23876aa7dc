"""What each signal does to a lane's runs. Nothing here touches the network."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pipeline_worker.engine.run import Output, Run
from pipeline_worker.engine.workflow import Workflow
from pipeline_worker.store.lane import Lane, Signal, Subject
from workers.context import subject_of
from workers.steps.gate import decide
from workers.values import Attempts, Head, Hushed, Request, Seen, Status, Stopped

COMMANDS_REMEMBERED = 200


def active_runs(lane: Lane, subject: Subject) -> list[Run]:
    return [run for run in lane.runs if not run.ended and subject_of(run).key == subject.key]


def twins_of(lane: Lane, run: Run) -> list[Run]:
    """Older runs of the same workflow on the same change, ended or not."""
    older, key = lane.runs[: lane.runs.index(run)], subject_of(run).key
    return [r for r in older if r.workflow.name == run.workflow.name and subject_of(r).key == key]


def matters(run: Run) -> bool:
    """Whether it has begun, or somebody asked for it."""
    return bool(run.outputs(Head.__name__) or run.outputs(Request.__name__))


def unstarted(run: Run) -> bool:
    return len(run.history) == 1


@dataclass(frozen=True)
class Inbox:
    lane: Lane
    workflows: Mapping[str, Workflow]
    now: float

    def obey(self, signal: Signal) -> None:
        if signal.command:
            if signal.command in self.lane.obeyed:
                return
            self.lane.obeyed = [*self.lane.obeyed[1 - COMMANDS_REMEMBERED :], signal.command]
        if signal.renews:
            self.lane.forget(Attempts)
        runs = active_runs(self.lane, signal.subject)
        match signal.kind:
            case "start":
                self._start(signal, runs)
            case "stop":
                self._stop(signal, runs)
            case "continue":
                self._continue(signal, runs)
            case "decide":
                if refusal := decide(runs, signal.input(Request), signal.at, self.now):
                    self._answer(signal, refusal)
            case "wake" | "moved":
                # A branch can carry several changes, and an event may not say which one it is about.
                for run in self.lane.runs:
                    run.wake()

    def _start(self, signal: Signal, runs: list[Run]) -> None:
        if self._held_back(signal):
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
        self._add(signal.workflow, signal.subject, signal.inputs)

    def _held_back(self, signal: Signal) -> bool:
        """By a `stop` that routing could not yet know of."""
        stopped = self.lane.note(Stopped, signal.subject)
        if stopped is None or not self.workflows[signal.workflow].report:
            return False
        heads = [one.read(Seen).change.head for one in signal.inputs if one.type == Seen.__name__]
        return signal.at < stopped.at or (not signal.command and stopped.head in heads)

    def _stop(self, signal: Signal, runs: list[Run]) -> None:
        runs = [run for run in runs if run.workflow.report]  # the others are brief, and only tidy up
        for run in runs:
            self._hush(run, "A maintainer asked me to.")
        self.lane.keep(Stopped(signal.input(Seen).change.head, signal.at), signal.subject)
        self._add("cancel-merge", signal.subject, ())
        done = (
            f"Stopped {', '.join(f'`{run.workflow.name}`' for run in runs)}."
            if runs
            else "Nothing was running."
        )
        self._answer(signal, f"{done} I will start nothing here until the next push or command.")

    def _continue(self, signal: Signal, runs: list[Run]) -> None:
        parked = [run for run in runs if run.state == "parked"]
        for run in parked:
            run.resume(self.now)
        if not parked:
            self._answer(signal, "Nothing is paused here, so there is nothing to continue.")

    def _hush(self, run: Run, reason: str) -> None:
        run.record("hushed", [Hushed()], self.now)
        run.stop(reason, self.now)

    def _answer(self, signal: Signal, text: str) -> None:
        self._add("answer", signal.subject, (*signal.inputs, Output.of(Status(text))))

    def _add(self, workflow: str, subject: Subject, inputs: Iterable[Output]) -> None:
        inputs = (Output.of(subject), *inputs)
        self.lane.runs.append(Run.start(secrets.token_hex(8), self.workflows[workflow], inputs, self.now))


def _same_wish(earlier: Request | None, later: Request) -> bool:
    def wish(request: Request) -> tuple[object, ...]:
        line_thread = request.comment if request.comment and request.comment.place == "line" else None
        return request.verb, request.text, request.flags, line_thread

    return earlier is None or wish(earlier) == wish(later)
