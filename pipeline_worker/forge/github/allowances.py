"""Which jobs may fail. GitHub's API shows such a job as failed like any other; only its workflow knows."""

import glob
import re
from fnmatch import fnmatchcase
from typing import Literal

from pydantic import BaseModel, Field

from pipeline_worker.errors import BadInput
from pipeline_worker.yamlfile import load_yaml

Allowance = Literal["yes", "no", "unknown"]
Allowances = list[tuple[str, Allowance]]
"""A pattern for each name that a job can show, with whether it may fail."""

UNKNOWN: Allowances = [("*", "unknown")]
WORTH_PARSING = re.compile(rb"continue-on-error|\.github/workflows/")
EXPRESSION = re.compile(r"\$\{\{[^$]*?\}\}")


class WorkflowJob(BaseModel):
    name: str = ""
    uses: str = ""
    continue_on_error: bool | str = Field(False, alias="continue-on-error", union_mode="left_to_right")

    @property
    def allowance(self) -> Allowance:
        # An expression differs across a matrix, and a called workflow has jobs of its own.
        if self.uses or isinstance(self.continue_on_error, str):
            return "unknown"
        return "yes" if self.continue_on_error else "no"


class Workflow(BaseModel):
    jobs: dict[str, WorkflowJob]


def read_allowances(workflow: bytes | None) -> Allowances:
    if workflow is None:
        return UNKNOWN
    if not WORTH_PARSING.search(workflow):
        return []
    try:
        jobs = load_yaml(Workflow, workflow, "workflow").jobs
    except BadInput:
        return UNKNOWN
    allowances: Allowances = []
    for key, job in jobs.items():
        name = "*".join(map(glob.escape, EXPRESSION.split(job.name or key)))
        # A matrix adds its values to the name, and a called workflow its own job's.
        allowances += [(name + ending, job.allowance) for ending in ("", " (*", " / *")]
    return allowances


def may_fail(allowances: Allowances, name: str) -> Allowance:
    found = {allowance for pattern, allowance in allowances if fnmatchcase(name, pattern)}
    return "unknown" if len(found) > 1 else found.pop() if found else "no"
