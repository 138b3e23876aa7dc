from typing import Literal

from pipeline_worker.model import Value


class Check(Value, frozen=True):
    name: str
    command: str
    """Shell text, run at the repository's root."""
    autofix: str = ""
    """Shell text that mends what the check finds. `{files}` stands for the change's files."""


class CheckResult(Value, frozen=True):
    check: Check
    state: Literal["passed", "failed", "not run"]
    """`not run` blames the worker and says nothing about the code."""
    output: str = ""
    reason: str = ""
    """Why it failed or was not run, as a phrase."""
