"""Lanes in Redis: inboxes, timers, and leases whose fencing token every save must show."""

import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, cast

from arq import ArqRedis
from arq.constants import job_key_prefix
from arq.jobs import serialize_job
from msgspec import json

from pipeline_worker.engine.walk import Abandon
from pipeline_worker.settings.limits import WorkerSettings
from pipeline_worker.store.jobs import LANE_QUEUE, ROUTING_QUEUE, serialize
from pipeline_worker.store.lane import Lane, Signal, Subject

IDLE_LANE_SECONDS = 180 * 86400


class LeaseLost(Abandon):
    """Another worker may have the lane by now."""


class Lanes:
    def __init__(self, redis: ArqRedis, now: Callable[[], float], limits: WorkerSettings) -> None:
        self._redis, self._now, self._limits = redis, now, limits
        self.lease_seconds = limits.lease_seconds
        self._script = redis.register_script((files(__package__) / "lanes.lua").read_text())

    @staticmethod
    def lane_of(job_id: str) -> str:
        return job_id.partition(":")[2]

    async def send(self, signals: Iterable[Signal], *, ack: str = "") -> None:
        """Append to inboxes and, in the same step, finish the routing job `ack`."""
        await self.call(
            "send", signals=[_entry(signal) for signal in signals], ack=ack, ack_queue=ROUTING_QUEUE
        )

    async def sweep(self) -> None:
        """Queue the lanes whose timer has come, whose worker has died, or whose job was lost."""
        await self.call("sweep")

    async def acquire(self, lane: str) -> "Lease | None":
        """None when it is taken, or its repository has its share of workers. It is offered again later."""
        granted = await self.call("acquire", lane=lane, cap=self._limits.jobs_per_repository)
        if granted is None:
            return None
        token, repo, held, state, inbox = granted
        lease = Lease(self, lane, repo.decode(), token.decode(), _decode(state), bool(held), held == b"1")
        lease.take(inbox)
        return lease

    async def is_idle(self, horizon: float) -> bool:
        """Whether nothing is queued or running, and no timer is due within `horizon` seconds."""
        batch = self._redis.pipeline()
        batch.zcard(ROUTING_QUEUE)
        batch.zcard(LANE_QUEUE)
        batch.zcount("pw:lanes:due", "-inf", self._now() + horizon)
        return not any(await batch.execute())

    async def peek(self, subject: Subject) -> Lane:
        """The lane as last saved, to read only."""
        return _decode(
            await cast(Awaitable[bytes | None], self._redis.hget(f"pw:lane:{subject.lane}", "state"))
        )

    async def follow(self, follower: Subject, followed: Subject) -> None:
        """Have `follower` woken once, at the next news of `followed`."""
        batch = self._redis.pipeline()
        for key in _followers(followed):
            batch.sadd(key, json.encode(follower))
            batch.expire(key, IDLE_LANE_SECONDS)
        await batch.execute()

    async def wake_followers(self, followed: Subject) -> None:
        keys, batch = _followers(followed), self._redis.pipeline()
        batch.sunion(keys)
        batch.delete(*keys)
        followers, _ = await batch.execute()
        if followers:
            await self.send(Signal("wake", json.decode(one, type=Subject), self._now()) for one in followers)

    async def call(self, operation: str, blob: bytes = b"", **request: object) -> Any:
        real_ms = int(time.time() * 1000)
        request |= {"now": self._now(), "real_ms": real_ms, "lease": self.lease_seconds}
        request |= {"queue": LANE_QUEUE, "job_prefix": job_key_prefix, "long_cap": self._limits.long_jobs}
        job = serialize_job("work", (), {}, None, real_ms, serializer=serialize)
        return await self._script(args=[operation, json.encode(request), job, blob])


@dataclass
class Lease:
    """The right to change one lane. Its methods raise `LeaseLost` once that has lapsed."""

    lanes: Lanes
    key: str
    repo: str
    token: str
    lane: Lane
    cut_short: bool
    """Whether the previous holder ended in mid-step, so that a write of theirs may yet land."""
    crashed: bool
    """Whether the previous holder vanished without letting go."""
    _inbox: dict[str, str] = field(default_factory=dict)
    _handled: dict[str, str] = field(default_factory=dict)

    @property
    def inbox(self) -> list[Signal]:
        """As of the last save or beat, oldest first."""
        waiting = (body for slot, body in self._inbox.items() if self._handled.get(slot) != body)
        return sorted((json.decode(body, type=Signal) for body in waiting), key=lambda signal: signal.at)

    def handled(self, signal: Signal) -> None:
        """The next save removes it from the inbox, unless a newer one has taken its slot."""
        body = self._inbox.get(signal.slot)
        if body is not None and json.decode(body, type=Signal) == signal:
            self._handled[signal.slot] = body

    async def beat(self) -> None:
        self.take(await self._call("beat"))

    async def save(self) -> None:
        self.take(await self._call("save", json.encode(self.lane), handled=self._handled))

    async def ask_for_long_turn(self, wake: Signal, per_repository: int) -> bool:
        """Held until the release. If refused, the lane is in line and gets `wake` when its turn comes."""
        granted = await self._call("ask_for_long_turn", wake=_entry(wake), cap=per_repository)
        if granted is None:
            raise LeaseLost(self.key)
        return bool(granted)

    async def release(self, due: float | None, *, in_mid_step: bool = False) -> None:
        await self._call("release", due=due, keep=IDLE_LANE_SECONDS, in_mid_step=in_mid_step)

    def take(self, inbox: list[bytes] | None) -> None:
        if inbox is None:
            raise LeaseLost(self.key)
        self._inbox = {
            slot.decode(): body.decode() for slot, body in zip(inbox[::2], inbox[1::2], strict=True)
        }

    async def _call(self, operation: str, blob: bytes = b"", **request: object) -> Any:
        return await self.lanes.call(
            operation, blob, lane=self.key, repo=self.repo, token=self.token, **request
        )


def _entry(signal: Signal) -> dict[str, object]:
    return {
        "lane": signal.subject.lane,
        "repo": signal.subject.repo.key,
        "slot": signal.slot,
        "body": json.encode(signal).decode(),
        "idle": signal.kind == "wake",  # worth nothing to a lane where no run waits
    }


def _followers(subject: Subject) -> list[str]:
    """An event may name only the branch, or only the change."""
    return [f"pw:followers:{subject.lane}", *[f"pw:followers:of:{subject.key}"] * bool(subject.number)]


def _decode(state: bytes | None) -> Lane:
    return json.decode(state, type=Lane) if state else Lane()
