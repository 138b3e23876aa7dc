"""Lanes in Redis. Every change is one call of `lanes.lua`, and every save shows a fencing token."""

import time
from collections.abc import Callable, Iterable, Mapping
from importlib.resources import files
from typing import Any

from arq.constants import job_key_prefix
from arq.jobs import serialize_job
from msgspec import json
from redis import RedisError

from pipeline_worker.settings.limits import WorkerSettings
from pipeline_worker.store.jobs import LANE_QUEUE, ROUTING_QUEUE, serialize
from pipeline_worker.store.lane import Lane, Signal, Subject
from pipeline_worker.store.lanes import IDLE_LANE_SECONDS, Inbox, Lanes, Lease, LeaseLost
from pipeline_worker.store.parts import decode_lane
from pipeline_worker.store.redis.shelf import RedisShelf


def lane_of(job_id: str) -> str:
    return job_id.partition(":")[2]


class RedisLanes(Lanes):
    outages = (RedisError, ConnectionError)

    def __init__(self, shelf: RedisShelf, now: Callable[[], float], limits: WorkerSettings) -> None:
        super().__init__(shelf, now, limits)
        self._redis = shelf.redis
        self._script = self._redis.register_script((files(__package__) / "lanes.lua").read_text())

    async def send(self, signals: Iterable[Signal], *, ack: str = "") -> None:
        entries = [_entry(signal) for signal in signals]
        await self.call("send", signals=entries, ack=ack, ack_queue=ROUTING_QUEUE)

    async def delete(self, lane: str) -> None:
        await self._redis.delete(*(f"pw:{part}:{lane}" for part in ("lane", "lease", "inbox")))

    async def sweep(self) -> None:
        await self.call("sweep")

    async def acquire(self, lane: str) -> Lease | None:
        granted = await self.call("acquire", lane=lane, cap=self._limits.jobs_per_repository)
        return None if granted is None else _Lease(self, lane, *granted)

    async def is_idle(self, horizon: float) -> bool:
        batch = self._redis.pipeline()
        batch.zcard(ROUTING_QUEUE)
        batch.zcard(LANE_QUEUE)
        batch.zcount("pw:lanes:due", "-inf", self._now() + horizon)
        return not any(await batch.execute())

    async def peek(self, subject: Subject) -> Lane:
        return decode_lane(await self.call("peek", lane=subject.lane))

    async def call(self, operation: str, blob: bytes = b"", **request: object) -> Any:
        real_ms = int(time.time() * 1000)
        request |= {"now": self._now(), "real_ms": real_ms, "lease": self.lease_seconds}
        request |= {"queue": LANE_QUEUE, "job_prefix": job_key_prefix, "long_cap": self._limits.long_jobs}
        job = serialize_job("work", (), {}, None, real_ms, serializer=serialize)
        return await self._script(args=[operation, json.encode(request), job, blob])


class _Lease(Lease):
    def __init__(
        self, lanes: RedisLanes, key: str, token: bytes, repo: bytes, held: bytes, state: bytes, inbox: Any
    ) -> None:
        super().__init__(key, state, _inbox(inbox), held == b"1" if held else None)
        self._lanes = lanes
        self._proof = {"lane": key, "repo": repo.decode(), "token": token.decode()}

    async def ask_for_long_turn(self, wake: Signal, per_repository: int) -> bool:
        return bool(await self._call("ask_for_long_turn", wake=_entry(wake), cap=per_repository))

    async def release(self, due: float | None, *, in_mid_step: bool = False) -> None:
        await self._lanes.call(
            "release", b"", due=due, keep=IDLE_LANE_SECONDS, in_mid_step=in_mid_step, **self._proof
        )

    async def _renew(self) -> Inbox:
        return _inbox(await self._call("beat"))

    async def _save(self, number: int, part: bytes, handled: Mapping[str, str]) -> Inbox:
        return _inbox(await self._call("save", part, part=number, handled=handled))

    async def _call(self, operation: str, blob: bytes = b"", **request: object) -> Any:
        answer = await self._lanes.call(operation, blob, **self._proof, **request)
        if answer is None:
            raise LeaseLost(self.key)
        return answer


def _inbox(flat: list[bytes]) -> Inbox:
    return {slot.decode(): body.decode() for slot, body in zip(flat[::2], flat[1::2], strict=True)}


def _entry(signal: Signal) -> dict[str, object]:
    return {
        "lane": signal.subject.lane,
        "repo": signal.subject.repo.key,
        "slot": signal.slot,
        "body": json.encode(signal).decode(),
        "idle": signal.kind == "wake",  # worth nothing to a lane where no run waits
    }
