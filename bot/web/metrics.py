"""`/metrics`, in Prometheus's format. The figures are the whole service's, and name no repository."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import ip_address
from itertools import accumulate
from typing import TYPE_CHECKING

from aiohttp import web
from arq import ArqRedis
from redis import RedisError

from pipeline_worker.forge.webhooks.payload import same_secret
from pipeline_worker.settings import Settings
from pipeline_worker.store import vitals
from pipeline_worker.store.redis import redis_storage
from pipeline_worker.store.redis.queues import Backlog, backlogs
from pipeline_worker.store.runs import DURATION_BOUNDS
from pipeline_worker.store.tallies import day_of

if TYPE_CHECKING:
    from prometheus_client import Metric

PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-IP", "Via")
REFUSAL = (
    "Metrics are served to private addresses, and not through a proxy. To reach them otherwise, set "
    "PIPELINE_WORKER_METRICS_TOKEN and send it as a bearer token."
)


class Metrics:
    def __init__(self, settings: Settings, redis: ArqRedis) -> None:
        self._settings, self._redis = settings, redis
        self._storage = redis_storage(redis, time.time, settings.worker)

    async def serve(self, request: web.Request) -> web.Response:
        from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

        if not self._admits(request):
            return web.Response(status=401, text=REFUSAL, headers={"WWW-Authenticate": "Bearer"})
        try:
            reading = await self._read()
        except (RedisError, OSError):
            return web.Response(status=503, text="Redis is not reachable.")
        return web.Response(body=generate_latest(reading), headers={"Content-Type": CONTENT_TYPE_LATEST})

    def _admits(self, request: web.Request) -> bool:
        if token := self._settings.metrics_token:
            return same_secret(request.headers.get("Authorization", ""), f"Bearer {token.get_secret_value()}")
        proxied = any(header in request.headers for header in PROXY_HEADERS)
        return not proxied and ip_address(request.remote or "127.0.0.1").is_private

    async def _read(self) -> "Reading":
        storage, now = self._storage, time.time()
        workers = await vitals.live_workers(storage.shelf, now)
        [today] = await storage.ledger.spent_on([(day_of(now), "")])
        return Reading(
            await backlogs(self._redis),
            await storage.tallies.totals(),
            len(workers),
            await vitals.requests_left(storage.shelf, workers),
            today.dollars,
        )


@dataclass(frozen=True)
class Reading:
    queues: dict[str, Backlog]
    totals: dict[str, float]
    workers: int
    requests_left: dict[str, float]
    dollars_today: float

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily as Counter
        from prometheus_client.core import GaugeMetricFamily as Gauge

        def queues(part: str) -> dict[str, float]:
            return {name: getattr(backlog, part) for name, backlog in self.queues.items()}

        for kind, name, labels, values, help in (
            (Gauge, "queue_depth", "queue", queues("waiting"), "Jobs that wait for a worker."),
            (
                Gauge,
                "queue_age_seconds",
                "queue",
                queues("oldest_seconds"),
                "How long the oldest has waited.",
            ),
            (Gauge, "jobs_running", "queue", queues("running"), "Jobs that a worker has in hand."),
            (Gauge, "workers", "", {"": self.workers}, "Workers heard from in the last 30 s."),
            (Gauge, "rate_limit_remaining", "forge", self.requests_left, "The least left of any limit."),
            (Gauge, "cost_today_dollars", "", {"": self.dollars_today}, "Spent since midnight UTC."),
            (Counter, "events_set_aside", "", {"": self.totals.get("set-aside", 0)}, "Events given up on."),
            (Counter, "runs", "outcome workflow", self._under("runs:"), "Runs that have ended."),
            (Counter, "cost_dollars", "workflow", self._under("dollars:"), "What ended runs cost."),
            (Counter, "tokens", "workflow", self._under("tokens:"), "Tokens that ended runs used."),
        ):
            family = kind(f"pipeline_worker_{name}", help, labels=labels.split())
            for key, value in values.items():
                family.add_metric(key.split(":", labels.count(" ")), value)
            yield family
        yield self._durations()

    def _durations(self) -> "Metric":
        from prometheus_client.core import HistogramMetricFamily

        help, bounds = (
            "From a run's start to its end, waiting included.",
            [*map(str, DURATION_BOUNDS), "+Inf"],
        )
        family = HistogramMetricFamily("pipeline_worker_run_duration_seconds", help, labels=["workflow"])
        for workflow, seconds in self._under("seconds:").items():
            counts = accumulate(self.totals.get(f"took:{bound}:{workflow}", 0) for bound in bounds)
            family.add_metric([workflow], list(zip(bounds, counts, strict=True)), seconds)
        return family

    def _under(self, prefix: str) -> dict[str, float]:
        return {
            key.removeprefix(prefix): value for key, value in self.totals.items() if key.startswith(prefix)
        }
