"""The checkout that agents and checks work in."""

from pipeline_worker.sandbox.checkout import Checkout
from workers.context import Context


def may_execute(context: Context) -> bool:
    """Whether the repository's own code may run here."""
    return not context.fork and context.services.sandbox.mode != "no-execution"


def current_commit(context: Context) -> str:
    return context.draft.commit if context.draft else context.head


async def checkout(context: Context, commit: str, *, installed: bool) -> Checkout:
    """`installed` first installs the head's dependencies, before any agent has had a hand in them."""

    async def install() -> None:
        workspace = await context.code.workspace(context.head, execute=not context.fork)
        default = (await context.code.fetch()).default
        await workspace.prepare(context.config.setup, shared=context.head == default, default=default)

    if installed and may_execute(context):
        await context.once(("install", context.head), install)
    return await context.code.workspace(commit, execute=not context.fork)
