"""The checkout that agents and checks work in."""

from collections.abc import Awaitable

import structlog

from pipeline_worker.sandbox.checkout import Checkout
from pipeline_worker.sandbox.setup import SetupResult
from pipeline_worker.text.secrets import redact
from workers.context import Context

log = structlog.get_logger()

LOGGED_CHARS = 2000


def may_execute(context: Context) -> bool:
    """Whether the repository's own code may run here."""
    return not context.fork and context.services.sandbox.mode != "no-execution"


def why_not_execute(context: Context) -> str:
    """For when `may_execute` says no."""
    return "I run no code from a fork" if context.fork else "this worker has no sandbox"


def current_commit(context: Context) -> str:
    return context.draft.commit if context.draft else context.head


def install(context: Context) -> Awaitable[SetupResult]:
    """The head's dependencies, installed before any agent has had a hand in them."""

    async def run() -> SetupResult:
        workspace = await context.code.workspace(context.head, execute=True)
        default = (await context.code.fetch()).default
        workspace.baseline = await context.code.base()
        setup = await workspace.prepare(context.config.setup, shared=context.head == default, default=default)
        if setup.state in ("failed", "not run"):
            output = redact(setup.output, context.services.secrets())[-LOGGED_CHARS:]
            log.warning("set-up did not succeed", command=setup.command, reason=setup.reason, output=output)
        return setup

    return context.code.in_checkout("install", run)


async def checkout(context: Context, commit: str, *, installed: bool) -> Checkout:
    if installed and may_execute(context):
        await install(context)
    return await context.code.workspace(commit, execute=not context.fork)
