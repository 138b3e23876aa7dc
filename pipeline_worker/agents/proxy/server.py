"""The model proxy: one turn's only way to the model. It runs in the worker, holds the key and meters."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import aiohttp
from aiohttp import web

from pipeline_worker.agents.endpoint import Endpoint
from pipeline_worker.agents.pricing import estimate, price_report
from pipeline_worker.agents.protocol import Meter, TurnFailed
from pipeline_worker.agents.proxy.rules import Forbidden, vet
from pipeline_worker.agents.proxy.usage import UsageReader

MAX_REQUEST_BYTES = 32 * 2**20
MAX_FAILURES_IN_A_ROW = 3
HOPELESS = (401, 402, 403, 404, 407)
# The event that ends a stream and the count that goes with it are not far apart.
DRAIN_SECONDS = 1


class ModelProxy:
    def __init__(self, endpoint: Endpoint, session: aiohttp.ClientSession, meter: Meter) -> None:
        self._endpoint = endpoint
        self._session = session
        self._meter = meter
        # One request at a time, so that each is charged before the next is admitted.
        self._busy = asyncio.Lock()
        self._forwarding: asyncio.Task[web.StreamResponse] | None = None
        self._closing = False
        self._failures = 0
        self.token = f"turn-{secrets.token_hex(16)}"
        """Stands in for the key, and is worth nothing once the turn is over."""
        self.last_failure = ""
        self.stopped: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        """Why the turn must end now."""

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        app.router.add_route("*", "/{route:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=DRAIN_SECONDS)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield
        finally:
            self._closing = True
            try:
                await self._finish_forwarding()
            finally:
                await runner.cleanup()

    async def _finish_forwarding(self) -> None:
        """aiohttp forgets a handler whose caller has gone, and a silent provider would keep it for ever."""
        if last := self._forwarding:
            try:
                await asyncio.wait([last], timeout=DRAIN_SECONDS)
            finally:
                last.cancel()
                await asyncio.wait([last])  # It makes its charge.

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        given = request.headers.get("x-api-key") or request.headers.get("authorization", "")
        if not secrets.compare_digest(
            given.removeprefix("Bearer ").encode(errors="replace"), self.token.encode()
        ):
            return _error("Use the key that is in your environment.", 401)
        if request.method != "POST" or not request.path.startswith("/v1/"):
            return _error("Only model requests are allowed.", 404)
        async with self._busy:
            if self._closing or self.stopped.done():
                return _error("The turn is over.")
            self._forwarding = asyncio.create_task(self._forward(request, request.path.removeprefix("/v1")))
            try:
                return await self._forwarding
            except Forbidden as refusal:
                return _error(str(refusal))
            except web.HTTPException:
                raise
            except Exception as error:  # The launcher raises it: the budget is spent, say.
                self._stop(error)
                return _error("The turn is over.")

    async def _forward(self, request: web.Request, route: str) -> web.StreamResponse:
        try:
            raw = await request.read()
        except ConnectionError:
            raise Forbidden("The request was cut short.") from None
        endpoint, body = await asyncio.to_thread(vet, self._endpoint, route, raw)
        await self._meter.admit()
        try:
            async with await self._ask(request, endpoint, route, body) as upstream:
                if upstream.status != 200:
                    refusal = self._failed(upstream.status, await upstream.text(errors="replace"))
                    if "retry-after" in upstream.headers:
                        refusal.headers["retry-after"] = upstream.headers["retry-after"]
                    return refusal
                self._failures, self.last_failure = 0, ""
                if route.endswith("/count_tokens"):
                    return web.Response(body=await upstream.read(), content_type="application/json")
                return await self._relay(request, upstream, endpoint, len(body))
        except aiohttp.ClientHttpProxyError as error:
            return self._failed(407 if error.status == 407 else None, f"its proxy said {error.status}")
        except (aiohttp.ClientError, TimeoutError) as error:
            return self._failed(None, type(error).__name__)

    async def _ask(
        self, request: web.Request, endpoint: Endpoint, route: str, body: bytes
    ) -> aiohttp.ClientResponse:
        try:
            return await self._session.post(
                endpoint.url + route,
                params={"beta": "true"} if "beta" in request.query else None,
                data=body,
                headers=endpoint.headers(request.headers) | {"content-type": "application/json"},
                proxy=endpoint.proxy_url,
                allow_redirects=False,
            )
        except asyncio.CancelledError:
            # The turn ended first. The provider bills the request all the same.
            await self._meter.charge(estimate(endpoint, len(body), 0))
            raise

    async def _relay(
        self, request: web.Request, upstream: aiohttp.ClientResponse, endpoint: Endpoint, sent: int
    ) -> web.StreamResponse:
        reader = UsageReader(streamed=upstream.content_type == "text/event-stream")
        response = web.StreamResponse(headers={"content-type": upstream.content_type})
        try:
            # A caller that hangs up is still charged, so the response is read to its end.
            with suppress(ConnectionError):
                await response.prepare(request)
            async for chunk in upstream.content.iter_any():
                reader.feed(chunk)
                with suppress(ConnectionError):
                    await response.write(chunk)
        except aiohttp.ClientError as error:
            self._failed(None, type(error).__name__)
            response.force_close()
        finally:
            usage = price_report(endpoint, reader.report()) or estimate(endpoint, sent, reader.size)
            await self._meter.charge(usage)
        return response

    def _failed(self, status: int | None, detail: str) -> web.Response:
        """Programs retry for minutes, even on a bad key, so the proxy decides when to give up."""
        self._failures += 1
        self.last_failure = self._endpoint.explain(status, detail)
        if status in HOPELESS or self._failures >= MAX_FAILURES_IN_A_ROW:
            self._stop(TurnFailed(self.last_failure))
            return _error(self.last_failure)
        if status in (400, 413):  # Programs read these, to learn that the context is full.
            return web.json_response(text=self._endpoint.without_key(detail), status=status)
        return _error(self.last_failure, status if status and status > 400 else 502)

    def _stop(self, reason: Exception) -> None:
        if not self.stopped.done():
            self.stopped.set_result(reason)


def _error(message: str, status: int = 400) -> web.Response:
    error = {"type": "invalid_request_error" if status < 429 else "api_error", "message": message}
    return web.json_response({"type": "error", "error": error}, status=status)
