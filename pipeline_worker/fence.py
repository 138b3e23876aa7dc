"""The last look before a write. A worker that thaws after a freeze may no longer have its job."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Check = Callable[[], Awaitable[None]]

_check: ContextVar[Check | None] = ContextVar("fence", default=None)


@contextmanager
def fenced(check: Check) -> Iterator[None]:
    """Each write in the block, and in the tasks that it starts, first calls `check`, which may raise."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


async def pass_fence() -> None:
    if check := _check.get():
        await check()
