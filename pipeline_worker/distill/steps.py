"""Find the step that failed, from each runner's own framing. A log with none is one failed step."""

import re

from pipeline_worker.distill.lines import SPELLED_COLOUR, Line, Zone

GITHUB_CLEANUP = ("Post job cleanup.", "Cleaning up orphan processes")
GITHUB_SCRIPT_END = re.compile(r"(shell|with|env):( |$)")
ACTION = re.compile(r"[\w./-]+@[\w./-]+|\./\.github/actions/\S+|docker://\S+")
GITLAB_CLEANUP = (
    "after_script",
    "cleanup_file_variables",
    "archive_cache_on_failure",
    "upload_artifacts_on_failure",
)
GITLAB_CLEANUP_TITLE = (
    "Running after_script",
    "Running after script",
    "Uploading artifacts for failed job",
    "Cleaning up project directory",
    "Cleaning up file based",
)
GITLAB_END = "ERROR: Job failed"
TRAVIS_END = re.compile(r'(?:The command "(.*))?" (?:(?:failed and )?exited with (\d+)|failed \d+ times)')
TRAVIS_CLEANUP = "store build cache"
COLLAPSED = " # collapsed multi-line command"


def locate(lines: list[Line], step: str) -> str:
    """Set each line's zone, and return the failed command where the log shows it."""
    if any(line.flagged or (line.command and line.text.startswith("Run ")) for line in lines):
        return _github(lines, step)
    if any(line.section or line.body.startswith(GITLAB_END) for line in lines):
        return _gitlab(lines)
    if any(line.command or TRAVIS_END.match(line.body) for line in lines):
        return _travis(lines)
    return next((line.text[2:] for line in reversed(lines) if line.text.startswith("$ ")), "")


def _set(lines: list[Line], zone: Zone) -> None:
    for line in lines:
        line.zone = zone


def _github(lines: list[Line], name: str) -> str:
    steps: list[list[Line]] = [[]]
    for line in lines:
        if line.command or line.text in GITHUB_CLEANUP:
            steps.append([])
        steps[-1].append(line)
    steps = [step for step in steps if step]
    work = [step for step in steps if step[0].text not in GITHUB_CLEANUP]
    failed = [step for step in steps if any(line.flagged for line in step)] or work[-1:]
    # Steps that may fail without failing the job leave errors too; the forge knows which one counted.
    failed = [step for step in failed if step[0].text == name] or failed
    for step in steps:
        _set(step, Zone.CLEANUP if step[0].text in GITHUB_CLEANUP else Zone.OTHER)
    for step in failed:
        _set(step, Zone.FAILED)
    for step in steps:
        _set(_header(step), Zone.SCRIPT)
    exited = [step for step in failed if any(line.body.startswith("Process completed") for line in step)]
    return _script(_header((exited or failed)[0])) if failed else ""


def _header(step: list[Line]) -> list[Line]:
    if not step[0].command:
        return []
    return step[: next((index for index, line in enumerate(step) if line.ends_group), 0) + 1]


def _script(header: list[Line]) -> str:
    """A `run` step's whole script. An action has no command."""
    if not header:
        return ""
    texts = [SPELLED_COLOUR.sub("", line.text) for line in header]
    title = texts[0].removeprefix("Run ")
    end = next(
        (index for index, text in enumerate(texts) if GITHUB_SCRIPT_END.match(text.strip())), len(texts)
    )
    if end == 1 and ACTION.fullmatch(title):
        return ""
    return "\n".join(texts[1:end]) or title


def _gitlab(lines: list[Line]) -> str:
    end = next(
        (
            i
            for i, line in enumerate(lines)
            if line.section in GITLAB_CLEANUP or line.body.startswith(GITLAB_CLEANUP_TITLE)
        ),
        len(lines),
    )
    _set([line for line in lines[end:] if not line.body.startswith(GITLAB_END)], Zone.CLEANUP)
    # Tools such as yarn print "$ " too, but only the runner prints it in green.
    starts = [i for i in range(end) if lines[i].command] or [
        i for i in range(end) if lines[i].text.startswith("$ ")
    ]
    if not starts:
        return ""
    start = lines[starts[-1]]
    _set(lines[: starts[-1]], Zone.OTHER)
    start.zone, start.command = Zone.SCRIPT, True
    return "" if start.text.endswith(COLLAPSED) else start.text.removeprefix("$ ")


def _travis(lines: list[Line]) -> str:
    """Travis carries on after a failed command, so there may be several."""
    commands: list[str] = []
    failed: list[Line] = []
    start = 0
    for index, line in enumerate(lines):
        if line.command:
            start = index
        elif ended := TRAVIS_END.match(line.body):
            if ended[2] != "0":
                commands.append(ended[1] or "")
                failed += lines[start : index + 1]
            start = index + 1
    if not failed and lines[start:] and lines[start].command:
        # The shell itself died, in the last command.
        commands, failed = [lines[start].text.removeprefix("$ ")], lines[start:]
    if failed:
        _set(lines, Zone.OTHER)
        _set(failed, Zone.FAILED)
        caching = False
        for line in lines:
            caching = line.body == TRAVIS_CLEANUP or (caching and not line.command)
            line.zone = Zone.CLEANUP if caching and line.zone is Zone.OTHER else line.zone
    return commands[0] if commands else ""
