"""Arguments and results that several operations share."""

from typing import Annotated, Literal, Self

from msgspec import Meta, Struct

from pipeline_worker.model import ForgeName
from pipeline_worker.orders import Receipt
from pipeline_worker.store.lane import Subject

Id = Annotated[str, Meta(max_length=100, description="A run's id. A pipeline and a gate have their run's.")]
Path = Annotated[str, Meta(max_length=255, description="A repository's path, such as acme/shop.")]
Forge = Annotated[ForgeName | None, Meta(description="Needed only if both forges have that path.")]
Key = Annotated[
    str, Meta(max_length=200, description="A repeat with the same key, within a day, gets the first answer.")
]
Cursor = Annotated[str, Meta(pattern=r"^(\d{17}-[\w-]{1,100})?$", description="The previous page's `next`.")]
Time = Annotated[float, Meta(description="Unix time.")]


class Arguments(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Nothing(Arguments, frozen=True):
    pass


class Named(Arguments, frozen=True):
    id: Id


class Steer(Named, frozen=True):
    idempotency_key: Key = ""


class Listing(Arguments, frozen=True):
    repository: Path = ""
    forge: Forge = None
    before: Cursor = ""
    limit: Annotated[int, Meta(ge=1, le=100)] = 25


class Where(Struct, frozen=True):
    """What a run works on. `change` is a pull or merge request's number."""

    forge: ForgeName
    repository: str
    branch: str
    change: int | None
    issue: int | None

    @classmethod
    def of(cls, subject: Subject) -> Self:
        return cls(subject.repo.forge, subject.repo.path, subject.branch, subject.number, subject.issue)


class Outcome(Struct, frozen=True):
    """`waiting`: no worker has taken the order yet. `queued`: it is accepted, and its run is busy."""

    id: Id
    status: Literal["done", "queued", "waiting"]
    message: str
    order: str

    @classmethod
    def of(cls, receipt: Receipt, run: str = "") -> Self:
        assert receipt.status != "failed"
        return cls(receipt.run or run, receipt.status, receipt.message, receipt.id)
