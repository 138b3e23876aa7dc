"""Progress and outcomes in words. All that comes from a store or an agent is made printable here."""

import re

from bot.cli.printing import printable
from pipeline_worker.agents.protocol import Usage
from pipeline_worker.agents.roster import NO_MODEL
from pipeline_worker.standing import Status
from workers.local.discovery import PROGRAMS
from workers.local.outcome import Gate, Outcome
from workers.local.progress import Noted, Progress, RunBegan, StepBegan, StepEnded, TurnEnded, step_of
from workers.steps.report import cost
from workers.steps.typed_commands import as_typed

DIGEST_SHOWN = 12
STATES = {
    "done": "Done",
    "failed": "Failed",
    "stopped": "Stopped",
    "parked": "Paused",
    "deciding": "Waiting for your decision",
    "waiting": "Waiting",
    "interrupted": "Interrupted",
    "running": "Running",
}
_FENCE = re.compile(r"^(`{3,})[^\n]*\n.*?^\1$", re.MULTILINE | re.DOTALL)
_FOR_BROWSERS = re.compile(r"</?(?:sub|details|summary)>")


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def spent(usage: Usage) -> str:
    return cost(usage) if usage.tokens else ""


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def for_terminal(markdown: str) -> str:
    """Text that was written for a forge: without its HTML, and with commands as they are typed here."""
    text, parts, at = printable(markdown), [], 0
    for fence in (*_FENCE.finditer(text), None):
        prose = _FOR_BROWSERS.sub("", text[at : fence.start() if fence else None])
        prose = as_typed(prose.replace("`@pipeline-worker continue`", "`pipeline-worker continue`"))
        parts += [prose.replace("`@pipeline-worker ", "`pipeline-worker "), fence[0] if fence else ""]
        at = fence.end() if fence else at
    return "".join(parts).strip()


def turn_facts(turn: TurnEnded) -> str:
    return one_line(", ".join(filter(None, [turn.agent, duration(turn.seconds), spent(turn.usage)])))


def line_for(event: Progress) -> str:
    match event:
        case RunBegan():
            text = f"Run {event.run}: {event.workflow}" + f" ({event.title})" * bool(event.title)
        case StepBegan():
            named = not event.step.endswith(event.title)
            text = f"[{event.step}] started" + f": {event.title}" * named
        case StepEnded():
            text = f"[{event.step}] {event.outcome} in {duration(event.seconds)}"
            text += f": {event.note}" * bool(event.note)
        case TurnEnded():
            text = f"[{event.step}] agent turn: {turn_facts(event)}; replay: {event.replay}"
        case Noted():
            text = f"[{event.step}] {event.note}"
    return one_line(text)


def headline(outcome: Outcome) -> str:
    run = outcome.run
    where = f" at {step_of(run)}" if step_of(run) and outcome.state != "done" else ""
    facts = [f"run {run.id}", duration(outcome.seconds), spent(outcome.usage)]
    return one_line(f"{STATES[outcome.state]}{where} ({', '.join(filter(None, facts))})")


def account(outcome: Outcome) -> str:
    """What the run has to say, in Markdown. A gate's text is shown with the gate."""
    run, status = outcome.run, outcome.run.latest(Status)
    if outcome.state in ("parked", "stopped"):
        programs = f" Or install one of {', '.join(PROGRAMS)}, and log in to it."
        return for_terminal(run.problem) + programs * (run.problem == NO_MODEL)
    if outcome.state in ("deciding", "interrupted") or status is None or status.offer:
        return ""
    return for_terminal(status.text)


def how_to_decide(gate: Gate) -> list[str]:
    which = f"{gate.run} --shown {gate.offer.digest[:DIGEST_SHOWN]}"
    return [
        f"To {gate.offer.verb} it: pipeline-worker approve {which}",
        f'To deny it: pipeline-worker deny {which} --reason "what to change"',
    ]


def how_to_go_on(outcome: Outcome, resume_with: str = "") -> list[str]:
    if outcome.gate:
        return how_to_decide(outcome.gate)
    command = one_line(resume_with) or f"pipeline-worker continue {outcome.run.id}"
    if outcome.state == "failed":
        return [f"To try that step again: {command}"]
    return [f"To go on: {command}"] if outcome.state in ("parked", "interrupted", "waiting") else []
