"""What runs of users' workflow files take and produce."""

from pipeline_worker.model import Value

FOLDER = ".pipeline-worker/workflows"
REPORT = "report-workflow"
SUFFIXES = (".yml", ".yaml")


class Variables(Value):
    values: dict[str, str]
    files: tuple[str, ...] = ()
    """The names of those that are paths."""
    required: tuple[str, ...] = ()
    """The names of the paths that must exist."""


class OwnFile(Value):
    """The run's workflow is a user's own, in whole or in part."""

    path: str


class Said(Value):
    """A step's output."""

    text: str = ""
    blob: str = ""
    """The key of a long one, which would otherwise be saved again after every step."""
    carried: bool = True
    """Whether it becomes the notes of a step that a setback leads to."""
    marker: str = ""
    """The words in it that only tell us of success."""


class Invocation(Value):
    """An input of a run that `workflow run` started."""

    path: str
    digest: str
    """Of its steps and values. A command resumes only the run that it would itself have started."""
