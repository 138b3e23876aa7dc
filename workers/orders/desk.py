"""Takes orders from the web: asks the forge whether the sender may, acts, and leaves a receipt."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

import arq
import structlog
from msgspec import Raw, json
from msgspec.structs import replace

from pipeline_worker import orders
from pipeline_worker.errors import BadInput, NeedsPerson, NotFound, Problem, Refused, RetryLater, cause_of
from pipeline_worker.model import Repo, Value
from pipeline_worker.orders import Order, Receipt, Sought, failure_of, receipt_key
from pipeline_worker.standing import consent_to
from pipeline_worker.store.lane import Signal, Subject
from pipeline_worker.text.secrets import redact
from workers.catalogue import Catalogue
from workers.orders import checkup, repositories, runs
from workers.orders.errand import Errand, Reply
from workers.queue.consumer import OUTAGES
from workers.repository import why_not_served
from workers.services import Services
from workers.steps.gate import STALE
from workers.trust import is_writer
from workers.upkeep.enrolment import is_chosen

log = structlog.get_logger()

HANDLERS: dict[type[orders.Wish], Callable[[Errand, Any], Awaitable[Reply]]] = {
    orders.StartPipeline: runs.start_pipeline,
    orders.Stop: runs.stop,
    orders.Retry: runs.retry,
    orders.Advance: runs.advance,
    orders.Decide: runs.decide,
    orders.EditMemory: repositories.edit_memory,
    orders.ReadConfiguration: repositories.read_configuration,
    orders.Examine: checkup.examine_all,
}
OBEY_SECONDS = 5.0
MAX_RECORDED = 2000
BUSY = " It takes effect when a worker is free for it."


class Prepared(Value):
    """Saved before any signal is sent, so that a worker's death leaves the next one the same to send."""

    message: str
    run: str
    signals: tuple[Signal, ...]


class Desk:
    def __init__(self, services: Services, catalogue: Catalogue) -> None:
        self._services, self._catalogue = services, catalogue

    async def perform(self, _job: dict[str, Any], order: bytes) -> None:
        try:
            await self._answer(json.decode(order, type=Order))
        except OUTAGES:
            raise arq.Retry(defer=1) from None

    async def _answer(self, order: Order) -> None:
        shelf, key = self._services.shelf, receipt_key(order.id)
        stored = await shelf.get(key)
        if stored is None or (receipt := json.decode(stored, type=Receipt)).status != "waiting":
            return
        try:
            receipt = await self._carry_out(order, receipt)
        except OUTAGES:
            raise
        except Exception as error:
            if not isinstance(error, Problem):
                log.error("could not perform an order", order=order.id, exc_info=error)
                error = RetryLater(f"That failed through {cause_of(error)}")
            receipt = replace(receipt, status="failed", failure=failure_of(error), message=str(error))
        await shelf.put(key, json.encode(receipt), order.seconds)

    async def _carry_out(self, order: Order, receipt: Receipt) -> Receipt:
        shelf, key = self._services.shelf, f"pw:prepared:1:{order.id}:{receipt.attempt}"
        repo = await self._find(order.sought) if order.sought else order.repo
        await self._authorise(order, repo)
        key += f":{repo.key}" if repo else ""
        if stored := await shelf.get(key):
            earlier = json.decode(stored, type=Prepared)
            reply = Reply(earlier.message, earlier.run, signals=earlier.signals)
        else:
            errand = Errand(self._services, self._catalogue, order, repo)
            reply = await HANDLERS[type(order.wish)](errand, order.wish)
        if reply.signals:
            prepared = Prepared(reply.message, reply.run, tuple(reply.signals))
            await shelf.put(key, json.encode(prepared), order.seconds)
            await self._services.lanes.send(reply.signals)
        obeyed = await self._obeyed(reply)
        if obeyed:
            await self._confirm(order, reply)
        if repo and reply.message:
            await self._record(order, repo, reply)
        return replace(
            receipt,
            status="done" if obeyed else "queued",
            message=reply.message + BUSY * (not obeyed),
            run=reply.run,
            data=Raw(json.encode(reply.data)),
        )

    async def _find(self, sought: Sought) -> Repo:
        forges, found = self._services.forges, []
        names = [sought.forge] if sought.forge else forges.configured
        for name in names:
            try:
                found.append(await forges.find(name, sought.path))
            except (NotFound, BadInput):  # a path of GitLab's may be no path at all on GitHub
                if len(names) == 1:
                    raise
        if len(found) > 1:
            raise BadInput(f"Both forges have {sought.path!r}. Give `forge` as well.")
        if not found:
            raise NotFound(f"No configured forge has the repository {sought.path!r}.")
        return found[0]

    async def _authorise(self, order: Order, repo: Repo | None) -> None:
        """Who may read is the web's to know, as it holds the person's own token."""
        by, needs = order.by, order.wish.needs
        if (needs == "operator" or repo is None) and (by.user or by.token):
            raise Refused("Only the operator can ask for that.")
        if repo is None:
            return
        if by.token and order.sought and order.sought.path.casefold() != repo.path.casefold():
            # The forge has followed a rename, which may lead out of the token's repositories.
            raise NotFound(f"No repository has the path {order.sought.path!r} now. Give its present one.")
        forge = self._services.forges.open(repo)
        if reason := await why_not_served(self._services.settings, forge):
            raise Refused(f"{repo.path} is not served: {reason}.")
        if by.user and not await is_chosen(self._services, repo):
            raise Refused(f"{repo.path} is not served: the operator has not added it to `gitlab.enrol`.")
        if by.user and needs == "write" and not (by.forge == repo.forge and await is_writer(forge, by.user)):
            raise Refused(f"That takes write access to {repo.path}, which {by.name} does not have.")

    async def _obeyed(self, reply: Reply) -> bool:
        """Whether the lane has taken the signals, and lists show it, within a few seconds."""
        deadline, pause = time.monotonic() + OBEY_SECONDS, 0.005
        for signal in (signal for signal in reply.signals if signal.command):
            while not (
                signal.command in (await self._services.lanes.peek(signal.subject)).obeyed
                and await self._services.runs.view(reply.run)
            ):
                if time.monotonic() > deadline:
                    return False
                await asyncio.sleep(pause := min(pause * 1.5, 0.2))
        return True

    async def _confirm(self, order: Order, reply: Reply) -> None:
        """Of two decisions made at once, only the first counts."""
        if isinstance(wish := order.wish, orders.Decide):
            run = await self._services.runs.get(reply.run)
            consent = run and consent_to(run, wish.digest)
            if not consent or (consent.login, consent.denied) != (order.by.name, not wish.approve):
                raise NeedsPerson(STALE)

    async def _record(self, order: Order, repo: Repo, reply: Reply) -> None:
        services, about = self._services, reply.signals[0].subject if reply.signals else Subject(repo, "", 0)
        way = f"with the token “{order.by.token}”" if order.by.token else "on the dashboard"
        text = redact(f"Asked by {order.by.name}, {way}. {reply.message[:MAX_RECORDED]}", services.secrets())
        await services.journal.add("decision", about, text, reply.run)
        if not reply.signals:  # a lane puts its own commands in the audit trail
            await services.audit.command(about, order.by.name, text)
