"""Errors, named for what happens next. Their messages are shown to users: give the cause and the remedy."""


class Problem(Exception):
    """Base of every error that we expect and can explain."""


class RetryLater(Problem):
    """A passing fault: an outage, a timeout or a rate limit. A write that raised it may have happened."""

    def __init__(self, message: str, after: float | None = None) -> None:
        super().__init__(message)
        self.after = after


class NotNow(Problem):
    """Nothing is wrong, but the step must wait: until then, or until something wakes its run."""

    def __init__(self, message: str, until: float) -> None:
        super().__init__(message)
        self.until = until


class NeedsPerson(Problem):
    """Trying again will not help until somebody changes something."""


class Refused(NeedsPerson):
    """The forge understood a request and said no."""


class NotFound(Refused):
    """The thing is gone, or hidden from our token."""


class BadInput(NeedsPerson):
    """A setting, file or argument is wrong."""


class Busy(NeedsPerson):
    """Another command is at work on the same branch, issue or run."""


class BudgetSpent(NeedsPerson):
    """A spending limit has been reached."""


class Superseded(Problem):
    """The world moved on, usually by a newer push, so the work in hand is stale."""


class Moot(Superseded):
    """There is nothing to start again on: the change was closed, or another run has the work in hand."""


def cause_of(error: Exception) -> str:
    """What users may be told. An unexpected error's own text could hold anything."""
    return str(error) if isinstance(error, Problem) else "a fault of my own; see the operator's log."
