"""Running the receiver on a port."""

import errno
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from aiohttp import web
from yarl import URL

from bot.web.app import create_app
from pipeline_worker.errors import BadInput
from pipeline_worker.settings import Settings

FINISH_SECONDS = 5


def listening(settings: Settings, redis_url: str, host: str, port: int) -> AbstractAsyncContextManager[str]:
    return serving(create_app(settings, redis_url), host, port)


@asynccontextmanager
async def serving(app: web.Application, host: str, port: int) -> AsyncIterator[str]:
    """Serve until the block ends, then finish the requests in hand. Gives the base URL; port 0 picks one."""
    if not 0 <= port <= 65535:
        raise BadInput(f"There is no port {port}. Give --port or PORT a number from 0 to 65535.")
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=FINISH_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except (OSError, UnicodeError) as error:
            raise BadInput(_cannot_listen(host, port, error)) from None
        # A name can stand for several addresses, and with port 0 each gets a port of its own.
        address, bound_port, *_ = runner.addresses[0]
        yield str(URL.build(scheme="http", host=address, port=bound_port))
    finally:
        await runner.cleanup()


def _cannot_listen(host: str, port: int, error: Exception) -> str:
    if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
        return (
            f"Port {port} on {host} is in use. Stop what is using it, or choose another with --port or PORT."
        )
    if isinstance(error, PermissionError):
        return f"This user may not listen on port {port}. Choose one above 1023 with --port or PORT."
    return f"Cannot listen on {host}. Give --host an address of this machine, or 0.0.0.0 for all of them."
