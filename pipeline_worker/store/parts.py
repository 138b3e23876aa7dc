"""A lane's stored form. A large one is saved in parts, so that a step costs the same however late it comes.

Each part is a line of JSON. The first is the whole lane. Each later one is the lane again, less the workflows
and the records that are stored already.
"""

from typing import NamedTuple

from msgspec import Struct, json
from msgspec.structs import replace

from pipeline_worker.engine.run import Record, Run
from pipeline_worker.engine.workflow import Workflow
from pipeline_worker.store.lane import Lane

LARGE_BYTES = 64 << 10
_LEFT_OUT = Workflow("", ())


class _Sequel(Struct):
    lane: Lane
    stored: dict[str, int]
    """By run: how many of its records the earlier parts hold."""


class _Mark(NamedTuple):
    workflow: Workflow
    history: list[Record]
    length: int


class Parts:
    """Gives what one holder of a lane must store at each save."""

    def __init__(self) -> None:
        self._marks: dict[str, _Mark] = {}
        self._number = self._room = 0

    def next(self, lane: Lane) -> tuple[int, bytes]:
        """The part's number, and its content. Number 0 takes the place of all the others."""
        if self._room > 0:
            content = json.encode(self._sequel(lane))
            self._number, self._room = self._number + 1, self._room - len(content)
        else:  # once the later parts outweigh the first, so that reading stays cheap too
            content = json.encode(lane)
            self._number, self._room = 0, len(content) * (len(content) >= LARGE_BYTES)
        self._marks = {run.id: _Mark(run.workflow, run.history, len(run.history)) for run in lane.runs}
        return self._number, content

    def _sequel(self, lane: Lane) -> _Sequel:
        runs, stored = [], {}
        for run in lane.runs:
            mark = self._marks.get(run.id)
            if mark and mark.workflow is run.workflow and mark.history is run.history:
                stored[run.id] = mark.length
                runs.append(replace(run, workflow=_LEFT_OUT, history=run.history[mark.length :]))
            else:
                runs.append(run)
        return _Sequel(replace(lane, runs=runs), stored)


def decode_lane(state: bytes | None) -> Lane:
    """From its parts, joined by line ends."""
    if not state:
        return Lane()
    first, *later = state.split(b"\n")
    lane = json.decode(first, type=Lane)
    for part in later:
        earlier: dict[str, Run] = {run.id: run for run in lane.runs}
        sequel = json.decode(part, type=_Sequel)
        lane = sequel.lane
        for run in lane.runs:
            if run.id in sequel.stored:
                old = earlier[run.id]
                old.history[sequel.stored[run.id] :] = run.history
                run.workflow, run.history = old.workflow, old.history
    return lane
