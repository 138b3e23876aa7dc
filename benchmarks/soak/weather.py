"""What goes wrong between the forges and the service, by chance."""

import asyncio
import math
import random
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import aiohttp
from aiohttp import web

from pipeline_worker.simulator.forges import SimulatedForge
from pipeline_worker.simulator.traffic import Request

WEBHOOK_SHARES = {"dropped webhooks": 0.05, "duplicated webhooks": 0.1, "reordered webhooks": 0.1}
MAX_DELAY_SECONDS = 5


class Weather:
    def __init__(self, seed: int, timeouts: bool) -> None:
        self._chance, self._timeouts = random.Random(seed), timeouts
        self.calm = True
        self.happened = Counter[str]()

    def strikes(self, name: str, share: float) -> bool:
        struck = not self.calm and self._chance.random() < share
        self.happened[name] += struck
        return struck

    def beset(self, forge: SimulatedForge) -> None:
        def some(name: str, reads: float, writes: float) -> Callable[[Request], bool]:
            return lambda request: self.strikes(name, writes if request.writes else reads)

        forge.fail(some("forge 5xx", 0.01, 0.03), times=math.inf)
        forge.drop_answer(some("lost answers", 0.003, 0.03), times=math.inf)
        forge.rate_limit(some("rate limits", 0.002, 0.005), retry_after=3, times=math.inf)
        if self._timeouts:  # never released, with the work done or not
            forge.hold(some("timeouts", 0.0003, 0.003), times=math.inf)
            forge.hold(some("timeouts", 0, 0.003), after=True, times=math.inf)

    @asynccontextmanager
    async def relay(self, target: str) -> AsyncIterator[str]:
        """Gives an address for webhooks, which passes most of them on to `target`, once and in order."""
        late: set[asyncio.Task[None]] = set()

        async def send(request: web.BaseRequest, body: bytes) -> int:
            with suppress(aiohttp.ClientError):
                async with session.post(target + request.path, data=body, headers=request.headers) as answer:
                    return answer.status
            return 502

        async def send_late(request: web.BaseRequest, body: bytes) -> None:
            # The forge has been told that it arrived, so it must.
            await asyncio.sleep(self._chance.uniform(0, MAX_DELAY_SECONDS))
            while await send(request, body) >= 500:
                await asyncio.sleep(1)

        async def handle(request: web.BaseRequest) -> web.Response:
            body = await request.read()
            fate = next((name for name, share in WEBHOOK_SHARES.items() if self.strikes(name, share)), "")
            if fate == "dropped webhooks":
                return web.Response(status=504)
            if fate:
                late.add(task := asyncio.create_task(send_late(request, body)))
                task.add_done_callback(late.discard)
            return web.Response(status=202 if fate == "reordered webhooks" else await send(request, body))

        runner = web.ServerRunner(web.Server(handle, access_log=None), shutdown_timeout=0.1)
        async with aiohttp.ClientSession() as session:
            await runner.setup()
            try:
                await web.TCPSite(runner, "127.0.0.1", 0).start()
                yield f"http://127.0.0.1:{runner.addresses[0][1]}"
            finally:
                await runner.cleanup()
                for task in late:
                    task.cancel()
