"""What the command line adds to a review."""

from pipeline_worker.model import Value


class Scope(Value):
    """Narrows it."""

    paths: tuple[str, ...] | None = None
    threads: bool = True
    approves: bool = True


class Round(Value):
    number: int
