"""The repository's code, for one waking of a run. Nothing is fetched or checked out until it is used."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Hashable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from pipeline_worker.errors import Moot
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.git.clone import Clone
from pipeline_worker.git.diff import FileDiff
from pipeline_worker.git.unborn import NO_COMMIT, make_unborn
from pipeline_worker.model import Branch
from pipeline_worker.sandbox.checkout import Checkout
from pipeline_worker.sandbox.inplace import Snapshots
from workers.services import Services
from workers.values import Draft

T = TypeVar("T")


class Once:
    """Starts each piece of work at most once, so that it can be started early and awaited by many."""

    def __init__(self) -> None:
        self._tasks: dict[Hashable, asyncio.Future[Any]] = {}

    def __call__(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> Awaitable[T]:
        if key not in self._tasks:
            self._tasks[key] = asyncio.ensure_future(work())
        return self._tasks[key]

    async def aclose(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)


@dataclass(frozen=True)
class Fetched:
    clone: Clone
    default: str
    """The tip of the default branch, the only source of guidance and attributes."""
    target: str
    """The tip of the branch that the change is for."""


class Code:
    def __init__(
        self,
        services: Services,
        forge: Forge,
        stack: AsyncExitStack,
        head: str,
        target: str,
        draft: Draft | None,
    ) -> None:
        self._services, self._forge, self._stack = services, forge, stack
        self._head, self._target, self._draft = head, target, draft
        self._once = Once()
        self._checkout_stack, self._is_apart = stack, False
        self.in_checkout = Once()
        """Work that is done once for each checkout."""
        self.showing: str | None = None
        """The commit whose files the checkout holds; None after something has changed them."""

    async def aclose(self) -> None:
        await self.in_checkout.aclose()
        await self._once.aclose()

    def apart(self, stack: AsyncExitStack) -> Self:
        """The same clone with another checkout, which lasts as long as `stack`."""
        other = copy.copy(self)
        other._checkout_stack, other.in_checkout, other.showing = stack, Once(), None
        other._is_apart = True
        return other

    @property
    def own_folder(self) -> Snapshots | None:
        """Of the user's own folder, if that is the checkout. It then shows no commit but what is there."""
        return None if self._is_apart else self._services.sandbox.in_place

    def fetch(self) -> Awaitable[Fetched]:
        """Starts at once, so call it early and await it late."""
        return self._once("fetch", self._fetch)

    async def branch(self, name: str) -> Branch:
        """The target or the default branch, as first read."""
        branch = await self._once(("branch", name), lambda: self._forge.branch(name))
        if branch is None:
            raise Moot("The target branch is gone.")
        return branch

    async def clone(self) -> Clone:
        return (await self.fetch()).clone

    def base(self) -> Awaitable[str]:
        """Where the change left its target."""
        return self._once("base", self._base)

    def diff(self) -> Awaitable[list[FileDiff]]:
        """The whole change, as the forge shows it."""
        return self._once("diff", self._diff)

    async def conflicts(self) -> bool:
        """With the target. Git can say at once, while a forge is still working it out."""
        fetched = await self.fetch()
        return bool((await fetched.clone.merge(fetched.target, self._head)).conflicts)

    async def workspace(self, commit: str, *, execute: bool) -> Checkout:
        """The one checkout, showing `commit`. Whether anything can run in it is fixed by the first call."""
        workspace = await self.in_checkout("workspace", lambda: self._workspace(commit, execute))
        if self.showing != commit:
            self.showing = None
            await workspace.switch(commit)
            self.showing = commit
        return workspace

    async def checkout(self) -> Checkout:
        """The checkout as it was left."""
        return await self.in_checkout("workspace", lambda: self._workspace(self._head, execute=False))

    async def _fetch(self) -> Fetched:
        default = target = NO_COMMIT
        if self._head != NO_COMMIT:
            branches = await asyncio.gather(self._default_branch(), self.branch(self._target))
            default, target = (branch.head for branch in branches)
        cache = self._services.git.open(self._forge.repo.key, self._forge.remote)
        clone = await self._stack.enter_async_context(cache)
        if self._head == NO_COMMIT:
            await make_unborn(clone)
        await clone.fetch(self._head, default, target)
        if self._draft:
            await clone.fetch(*filter(None, [self._draft.base, self._draft.merges]))
            await clone.unbundle(await self._services.records.blob(self._draft.bundle))
        return Fetched(clone, default, target)

    async def _default_branch(self) -> Branch:
        """The target stands in where a forge names a default branch that does not exist."""
        with suppress(Moot):
            return await self.branch(await self._forge.default_branch())
        return await self.branch(self._target)

    async def _base(self) -> str:
        fetched = await self.fetch()
        return await fetched.clone.merge_base(fetched.target, self._head)

    async def _diff(self) -> list[FileDiff]:
        fetched = await self.fetch()
        return await fetched.clone.diff(await self.base(), self._head, attributes=fetched.default)

    async def _workspace(self, commit: str, execute: bool) -> Checkout:
        apart = self._is_apart
        opening = self._services.sandbox.workspace(await self.clone(), commit, execute=execute, apart=apart)
        self.showing = commit
        return await self._checkout_stack.enter_async_context(opening)
