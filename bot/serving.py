"""`serve`: the receiver stays up, and the worker starts afresh whenever the set-up page saves."""

import asyncio
from contextlib import nullcontext, suppress

from yarl import URL

from bot.service import open_redis, receiver_needs, work, worker_needs
from bot.setup.keeper import Keeper
from bot.setup.routes import KEEPER, routes
from bot.web.access.sessions import LISTENING, operator_link
from bot.web.app import create_app
from bot.web.server import serving
from bot.web.site import SITE
from bot.web.webhooks import hooks
from pipeline_worker.errors import BadInput
from pipeline_worker.forge.signin import sign_ins
from pipeline_worker.sandbox import Sandbox
from workers.polling.poller import Poller, open_poller
from workers.queue.consumer import OUTAGES
from workers.services import Services, open_services

SHADOW = "Shadow mode: nothing is written to a forge. `pipeline-worker activity` shows what would be."


async def serve_all(keeper: Keeper, host: str, port: int) -> None:
    """Until cancelled."""
    async with open_redis(keeper.settings) as redis_url:
        app = create_app(keeper.settings, redis_url, tables=[routes])
        app[KEEPER] = keeper
        async with serving(app, host, port) as url:
            await _work_until_changed(keeper, redis_url, url, first=True)
            while True:
                keeper.changed.clear()
                app[SITE].settings = keeper.settings
                print("\nThe settings have changed.", flush=True)
                try:
                    await _work_until_changed(keeper, redis_url, url, first=False)
                except BadInput as problem:  # the page must stay up, to put it right
                    keeper.take_effect(str(problem))
                    _announce([str(problem)])
                    await keeper.changed.wait()


async def _work_until_changed(keeper: Keeper, redis_url: str, url: str, *, first: bool) -> None:
    settings = keeper.settings
    sandbox = await (Sandbox.for_user if settings.poll.as_user else Sandbox.create)(settings)
    async with (
        open_services(settings, redis_url, sandbox) as services,
        open_poller(services) if settings.poll.enabled else nullcontext() as poller,
    ):
        needs = [*await worker_needs(services), *receiver_needs(services)]
        print(_summary(services, url, poller), flush=True)
        way_in = await _way_in(services, url, unfinished=bool(needs)) if first else ""

        def announce(problems: list[str]) -> None:
            _announce(problems + needs, way_in)
            keeper.take_effect()

        async with asyncio.TaskGroup() as tasks:
            working = tasks.create_task(work(services, redis_url, announce, poller))
            await keeper.changed.wait()
            working.cancel()


def _summary(services: Services, url: str, poller: Poller | None) -> str:
    settings = services.settings
    addresses = ", ".join((settings.public_url.rstrip("/") or url) + hook.path for hook in hooks(settings))
    lines = [
        f"pipeline-worker is listening on {url}",
        poller.describe() if poller else f"Webhooks: {addresses}",
        f"Data: {settings.data_dir}{'' if settings.redis_url else ', with an embedded Redis'}",
        services.sandbox.describe(),
        *[SHADOW] * settings.shadow,
    ]
    return "\n".join(lines)


async def _way_in(services: Services, url: str, *, unfinished: bool) -> str:
    settings = services.settings
    # A browser cannot open the address that stands for all of this machine's.
    url = url.replace("//0.0.0.0", "//127.0.0.1").replace("//[::]", "//[::1]")
    with suppress(*OUTAGES):
        await services.shelf.put(LISTENING, url.encode(), None)
    if unfinished:
        link = await operator_link(services.shelf, url, "/setup")
        words = f"Set it up in your browser. This link works once, within an hour:\n\n  {link}\n"
        if (public := settings.public_url.rstrip("/")) not in ("", url):
            same = public + URL(link).raw_path_qs
            words += f"\nFrom another machine, once the public address works:\n\n  {same}\n"
        return words
    # A link in the log of a working service would let its readers in.
    return f"Pages: {settings.public_url or url}" + " (`pipeline-worker token link` lets you in)" * (
        not sign_ins(settings)
    )


def _announce(needs: list[str], way_in: str = "") -> None:
    listed = "".join(f"\n  - {need}" for need in needs)
    lines = [f"\nStill to be configured:{listed}\n", way_in] if needs else [way_in, "Ready."]
    print("\n".join(filter(None, lines)), flush=True)
