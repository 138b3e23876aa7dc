"""Which local checks do what a failed CI job did."""

import re
from collections.abc import Sequence

from pipeline_worker.checks.check import Check

# How a tool is named in a command, and what it prints when it fails.
_COMPLAINTS = {
    r"\bruff (?!format)": r"\.(pyi?|ipynb):\d+:\d+: [A-Z]+\d+ "
    r"|\b[A-Z]+\d{3,4} .*\n.*--> \S+\.py|fixable with the `--fix`"
    r"|title=[Rr]uff \(|hook id: ruff(-check)?\s*$",
    r"\bruff format": r"[Ww]ould reformat: |would be reformatted|hook id: ruff-format",
    r"\beslint\b": r"\d+ problems? \(\d+ errors?, \d+ warnings?\)|hook id: eslint",
    r"\bprettier\b": r"Code style issues (were )?found|hook id: prettier",
    r"\bpytest\b": r"\b(FAILED|ERROR) \S+\.py|short test summary info|=+ (FAILURES|ERRORS) =+",
    r"\bunittest\b": r"FAILED \((failures|errors)=",
    r"\bmypy\b": r"\(checked \d+ source files?\)",
    r"\b(npm|pnpm|yarn) (run )?test\b": r"Tests:? +\d+ failed|\b\d+ failing\b|[#\u2139] fail [1-9]",
    r"\btsc\b|\b(npm|pnpm|yarn) (run )?build\b": r"error TS\d+",
    r"\bgo test\b": r"--- FAIL: |\[build failed\]",
    r"\bcargo build\b": r"error\[E\d+\]",
    r"\bcargo test\b": r"test result: FAILED",
    r"\bmvnw?\b": r"BUILD FAILURE",
    r"\bgradlew?\b": r"BUILD FAILED",
    r"\bdotnet build\b": r"error (CS|FS|BC)\d+",
    r"\bdotnet test\b": r"Failed! +- Failed:",
}
_KINDS = {
    "lint": "lint linter linters linting style ruff eslint vet clippy commit",
    "format": "format formatting fmt style prettier commit",
    "test": "test tests testing unit unittest pytest jest vitest spec specs coverage",
    "build": "build compile",
}


def checks_behind(checks: Sequence[Check], job_name: str, log_excerpt: str) -> list[Check]:
    """The checks that a failed job seems to have failed on, by the best evidence there is. May be none."""
    job = _words(job_name)
    complained = [check for check in checks if _complains(check, log_excerpt)]
    # A matrix job's name is the check's name, and then its variant.
    named = [
        check for check in checks if _words(check.name) in (job, _words(re.split(r"[(\[]|: ", job_name)[0]))
    ]
    if complained or named:
        return [check for check in checks if check in complained or check in named]
    if quoted := [check for check in checks if check.command.removesuffix(" .") in log_excerpt]:
        return quoted
    kinds = _kinds(job)
    return [check for check in checks if kinds & _kinds(_words(check.name))]


def _complains(check: Check, log: str) -> bool:
    # Behind a script's name, only the autofix says which tools run.
    text = check.command if "ruff" in check.command else f"{check.command}\n{check.autofix}"
    return any(
        re.search(tool, text) and re.search(complaint, log, re.MULTILINE)
        for tool, complaint in _COMPLAINTS.items()
    )


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))


def _kinds(words: set[str]) -> set[str]:
    return {kind for kind, names in _KINDS.items() if words.intersection(names.split())}
