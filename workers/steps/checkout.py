"""The checkout that agents and checks work in."""

from collections.abc import Awaitable

from pipeline_worker.sandbox.checkout import Checkout
from pipeline_worker.sandbox.setup import SetupResult
from workers.context import Context


def may_execute(context: Context) -> bool:
    """Whether the repository's own code may run here."""
    return not context.fork and context.services.sandbox.mode != "no-execution"


def current_commit(context: Context) -> str:
    return context.draft.commit if context.draft else context.head


def install(context: Context) -> Awaitable[SetupResult]:
    """The head's dependencies, installed before any agent has had a hand in them."""

    async def run() -> SetupResult:
        workspace, fetched = (
            await context.code.workspace(context.head, execute=True),
            await context.code.fetch(),
        )
        return await workspace.prepare(
            context.config.setup, shared=context.head == fetched.default, default=fetched.default
        )

    return context.once(("install", context.head), run)


async def checkout(context: Context, commit: str, *, installed: bool) -> Checkout:
    if installed and may_execute(context):
        await install(context)
    return await context.code.workspace(commit, execute=not context.fork)
