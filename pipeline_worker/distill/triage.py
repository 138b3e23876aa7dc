"""Decide, before any tokens are spent, whether a rerun, a patch or a person is called for."""

from dataclasses import replace

from pipeline_worker.distill.lines import Grade, Line, Zone
from pipeline_worker.distill.patterns import patterns
from pipeline_worker.distill.result import Kind

NEAR_END = 40
FEW = 5
SILENT = (Grade.ROUTINE, Grade.FRAME)
REASONS: dict[str, Kind] = {
    "runner_system_failure": "infrastructure",
    "stuck_or_timeout_failure": "infrastructure",
    "api_failure": "infrastructure",
    "scheduler_failure": "infrastructure",
    "data_integrity_failure": "infrastructure",
    "job_execution_timeout": "flaky",
    "timed_out": "flaky",
}
RUNNER_STEPS = ("Set up job", "Initialize containers")
RUNNER_SECTIONS = ("prepare_executor", "prepare_script", "get_sources", "restore_cache", "download_artifacts")
REMEDIES = {
    "secret": "The job lacks a secret. Add it to the project's CI settings, or pass it to the job.",
    "access": "The job's credentials were refused. Renew them, or grant the permission that it needs.",
    "cla": "The contributor licence agreement is not signed. The author has to sign it.",
    "dco": "A commit lacks its author's sign-off. The author can add it with `git rebase --signoff`.",
    "title": "The title breaks the project's rules. Edit the title.",
    "label": "The labels break the project's rules. Change the labels.",
    "approval": "A required approval is missing. Ask a reviewer for it.",
}


def triage(lines: list[Line], named: list[int], reason: str, step: str) -> tuple[Kind, str]:
    """The failure's kind, and why it needs a person if it does. The surest signs are tried first."""
    ending = _ending(lines)
    if REASONS.get(reason) == "infrastructure" or _any("runner_fault", ending):
        return "infrastructure", ""
    if any(map(_judges, _reports(lines, named))) or _any("absent", ending):
        return "code", ""
    if reason in REASONS or _any("stall", ending):
        return "flaky", ""
    # Tests print errors on purpose, so in their output only the reported failures count.
    tested = _any("tests_failed", [line for line in lines if line.zone is Zone.FAILED])
    first, last = _reports(lines, named[:FEW]), _reports(lines, named[-FEW:])
    told = map(_without_test_name, [*first, *last]) if tested else [*first, *ending]
    symptoms = [line for line in told if not _recovered(line)]
    if _any("outage", symptoms):
        return "flaky" if tested else "infrastructure", ""
    if _any("flake", symptoms):
        return "flaky", ""
    if not tested and (remedy := _remedy([lines[index] for index in named], ending)):
        return "unknown", remedy
    if step in RUNNER_STEPS or _never_started(lines):
        return "infrastructure", ""
    return "code" if named else "unknown", ""


def is_cut(lines: list[Line]) -> bool:
    return _any("cut", lines[-NEAR_END:])


def _reports(lines: list[Line], named: list[int]) -> list[Line]:
    """Each cause and the line after it, where many tools put the message."""
    pairs = [line for index in named for line in lines[index : index + 2]]
    return _unquoted([line for line in pairs if line.grade not in SILENT])


def _judges(line: Line) -> bool:
    return bool(patterns("judgement").find(line.body)) and not patterns("not_judgement").find(line.body)


def _without_test_name(line: Line) -> Line:
    return replace(line, body=patterns("test_name").anchored.sub("", line.body))


def _remedy(causes: list[Line], ending: list[Line]) -> str:
    said = [
        line
        for line in [*_unquoted(causes[-FEW:]), *ending[-NEAR_END // 2 :]]
        if not _recovered(line) and not patterns("located").find(line.body)
    ]
    # Scripts often note an absent secret and carry on, so a mild note counts only as their last words.
    last = [line for line in ending if line.grade is not Grade.VERDICT and not line.indent][-2:]
    if last and last[-1].grade is Grade.CAUSE:
        last = []
    grave = [line for line in said if line.grade >= Grade.TROUBLE or line.flagged or line in last]
    found = (text for name, text in REMEDIES.items() if _any(name, grave if name == "secret" else said))
    return next(found, "")


def _ending(lines: list[Line]) -> list[Line]:
    told = [
        line for line in lines if line.zone is Zone.FAILED and line.grade not in SILENT and not line.command
    ]
    return _unquoted(told[-NEAR_END:])


def _unquoted(lines: list[Line]) -> list[Line]:
    return [line for line in lines if not patterns("quoted").find(line.body)]


def _any(name: str, lines: list[Line]) -> bool:
    return any(patterns(name).find(line.body) for line in lines)


def _recovered(line: Line) -> bool:
    carried_on = line.grade is Grade.WARNING or patterns("recovered").find(line.body)
    return bool(carried_on) and not patterns("last_try").find(line.body)


def _never_started(lines: list[Line]) -> bool:
    """GitLab's runner stopped before any of the project's commands."""
    sections = [
        line.section for line in lines if line.zone is not Zone.CLEANUP and line.grade is not Grade.VERDICT
    ]
    return bool(sections) and sections[-1] in RUNNER_SECTIONS and not any(line.command for line in lines)
