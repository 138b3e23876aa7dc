"""One order whose sender may give it, and what comes of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline_worker.model import Repo, User
from pipeline_worker.orders import Order
from pipeline_worker.store.lane import Signal
from workers.catalogue import Catalogue
from workers.services import Services
from workers.values import Request


@dataclass(frozen=True)
class Errand:
    services: Services
    catalogue: Catalogue
    order: Order
    about: Repo | None

    @property
    def repo(self) -> Repo:
        assert self.about, "only an order of the operator's can name no repository"
        return self.about

    @property
    def command(self) -> str:
        return f"order-{self.order.id}"

    def request(self, verb: str, text: str = "", binds: str = "") -> Request:
        # No forge has an account 0, so whatever needs a real writer, such as approving, is refused.
        user = self.order.by.user or User(0, self.order.by.name)
        return Request(self.command, verb, user, text, received_at=self.services.now(), binds=binds)


@dataclass(frozen=True)
class Reply:
    message: str = ""
    """What was done, as a sentence. If there is one, it goes on record with the sender's name."""
    run: str = ""
    data: object = None
    signals: Sequence[Signal] = ()
