"""Runs as `--json` gives them."""

import sys
from datetime import UTC, datetime
from json import dumps
from typing import Any, NoReturn

from msgspec import to_builtins

from bot.cli.local import codes
from bot.cli.printing import printable
from pipeline_worker.agents.protocol import Usage
from pipeline_worker.engine.run import Run
from pipeline_worker.errors import Problem
from pipeline_worker.stages import pipeline_of
from pipeline_worker.standing import Result, Status, Title
from pipeline_worker.store.lane import subject_of
from workers.local.history import branch_of, command_of
from workers.local.outcome import Outcome
from workers.local.progress import Noted, StepBegan, StepEnded, TurnEnded, step_of, timeline


def print_json(document: object) -> None:
    """In ASCII, so that no stored character reaches a terminal as it is."""
    print(dumps(document, indent=2, default=str).replace("\x7f", "\\u007f"), flush=True)


def fail(problem: Problem, *, json: bool) -> NoReturn:
    code = codes.of_problem(problem)
    print(f"pipeline-worker: {printable(str(problem))}", file=sys.stderr)
    if json:
        print_json({"state": "error", "error": str(problem), "exit_code": code})
    sys.exit(code)


def summary(outcome: Outcome) -> dict[str, Any]:
    run, subject = outcome.run, subject_of(outcome.run)
    title, result = run.latest(Title), run.latest(Result)
    return {
        "run": run.id,
        "workflow": run.workflow.name,
        "command": command_of(outcome.runs[0]),
        "title": title.text if title else "",
        "state": outcome.state,
        "step": step_of(run),
        "problem": run.problem,
        "result": result.kind if result else "",
        "repository": subject.repo.path,
        "branch": branch_of(run),
        "change": subject.number,
        "issue": subject.issue,
        "started": _time(outcome.runs[0].history[0].at),
        "updated": _time(run.history[-1].at),
        "usage": _usage(outcome.usage),
    }


def in_full(outcome: Outcome) -> dict[str, Any]:
    status, gate = outcome.run.latest(Status), outcome.gate
    asking = gate and {
        "run": gate.run,
        "verb": gate.offer.verb,
        "title": gate.offer.title,
        "digest": gate.offer.digest,
        "text": gate.text,
        "patch": gate.patch,
    }
    stages = pipeline_of(outcome.run)
    return (
        summary(outcome)
        | ({"pipeline": to_builtins(stages)} if stages else {})
        | {
            "status": status.text if status else "",
            "gate": asking,
            "steps": [step for run in outcome.runs for step in _steps(run)],
        }
    )


def _steps(run: Run) -> list[dict[str, Any]]:
    steps, latest = [], dict[str, dict[str, Any]]()
    for event in timeline(run):
        match event:
            case StepBegan():
                unfinished: dict[str, Any] = {"outcome": None, "seconds": None, "notes": [], "turns": []}
                latest[event.step] = {"step": event.step, "started": _time(event.at), **unfinished}
                steps.append(latest[event.step])
            case StepEnded():
                latest[event.step] |= {"outcome": event.outcome, "seconds": round(event.seconds, 3)}
                latest[event.step]["notes"] += [event.note] * bool(event.note)
            case Noted() if event.step in latest:
                latest[event.step]["notes"].append(event.note)
            case TurnEnded() if event.step in latest:
                turn = {"agent": event.agent, "seconds": round(event.seconds, 3), "replay": event.replay}
                latest[event.step]["turns"].append(turn | {"usage": _usage(event.usage)})
    return steps


def _usage(usage: Usage) -> dict[str, float]:
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "unpriced_tokens": usage.unpriced_tokens,
        "dollars": round(usage.dollars, 6),
    }


def _time(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
