"""What the web asks of a worker, and what it hears back."""

from typing import Any, ClassVar, Literal, TypeVar

from msgspec import Raw, json

from pipeline_worker.errors import BadInput, NeedsPerson, NotFound, Problem, Refused, RetryLater
from pipeline_worker.model import ForgeName, Repo, User, Value

T = TypeVar("T")

ORDER_QUEUE = "pw:queue:orders"
"""Jobs `perform(order)`, where `order` is an `Order` as JSON bytes."""
RECEIPT_SECONDS = 86400
QUESTION_SECONDS = 120
FAILURES: dict[str, type[Problem]] = {
    "not_found": NotFound,
    "forbidden": Refused,
    "bad_input": BadInput,
    "unavailable": RetryLater,
    "conflict": NeedsPerson,
}


def failure_of(problem: Problem) -> str:
    return next((name for name, kind in FAILURES.items() if isinstance(problem, kind)), "conflict")


class Wish(Value, tag=True):
    needs: ClassVar[Literal["read", "write", "operator"]] = "write"


class Stop(Wish):
    run: str


class Retry(Wish):
    """Go on with a paused run, or do an ended one afresh."""

    run: str


class Advance(Wish):
    run: str


class Decide(Wish):
    run: str
    digest: str
    approve: bool
    reason: str = ""


class StartPipeline(Wish):
    request: str
    kind: Literal["change", "launch"]


class EditMemory(Wish):
    """Adds a fact if none is named, and removes the named one if there is no text."""

    fact: int | None
    text: str


class ReadConfiguration(Wish):
    needs = "read"


class Examine(Wish):
    needs = "operator"


AnyWish = Examine | Stop | Retry | Advance | Decide | StartPipeline | EditMemory | ReadConfiguration


class Configuration(Value, omit_defaults=False):
    settings: dict[str, Any] | None
    """With every default filled in; None while the file has a problem."""
    file: str | None
    problem: str
    shadow: bool


class Sought(Value):
    """A repository that the operator names, and that has had no run yet."""

    path: str
    forge: ForgeName | None = None


class Sender(Value):
    user: User | None = None
    """None for the operator."""
    forge: ForgeName | None = None
    token: str = ""
    """The name of the API token that they used."""

    @property
    def name(self) -> str:
        return self.user.login if self.user else "the operator"

    @property
    def key(self) -> str:
        return f"{self.forge}:{self.user.id}" if self.user else "operator"


class Order(Value, omit_defaults=False):
    id: str
    by: Sender
    wish: AnyWish
    repo: Repo | None = None
    sought: Sought | None = None
    format: Literal[1] = 1

    @property
    def new_run(self) -> str:
        """The id of the run that it starts, if it starts one."""
        return self.id[:16]

    @property
    def seconds(self) -> int:
        """How long it and its receipt are kept."""
        return RECEIPT_SECONDS if self.wish.needs == "write" else QUESTION_SECONDS


class Receipt(Value, omit_defaults=False):
    id: str
    sender: str
    digest: str
    """Of the order, so that its id cannot be used for another."""
    attempt: int = 1
    status: Literal["waiting", "queued", "done", "failed"] = "waiting"
    """Waiting for a worker; then queued for a run that is busy, or done."""
    failure: str = ""
    message: str = "No worker has taken this yet. It is kept for a day."
    run: str = ""
    data: Raw = Raw(b"null")
    format: Literal[1] = 1

    def read(self, kind: type[T]) -> T:
        if self.status != "done":
            raise RetryLater("No worker answered. Check that one is running, and try again.")
        return json.decode(self.data, type=kind)


def receipt_key(order: str) -> str:
    return f"pw:receipt:1:{order}"
