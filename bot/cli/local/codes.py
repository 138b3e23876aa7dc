"""The exit codes of every command that runs a workflow."""

from pipeline_worker.errors import BadInput, Busy, Problem

DONE, FAILED, BAD_INPUT, DECIDING, PAUSED, BUSY = range(6)
SIGNALLED = 128
"""Plus the signal's number: 130 for Ctrl-C, and 143 for SIGTERM."""

OF_STATE = {
    "done": DONE,
    "failed": FAILED,
    "stopped": FAILED,
    "deciding": DECIDING,
    "waiting": DECIDING,
    "parked": PAUSED,
    "interrupted": PAUSED,
    "running": BUSY,
}


def of_problem(problem: Problem) -> int:
    return BAD_INPUT if isinstance(problem, BadInput) else BUSY if isinstance(problem, Busy) else FAILED
