"""A forge on which only the allowed authors count as having write access."""

from collections.abc import Callable
from typing import Any, cast

from pipeline_worker.forge.protocol import Forge
from pipeline_worker.model import User


def for_allowed_authors(forge: Forge, allows: Callable[[str], bool]) -> Forge:
    return cast(Forge, _Narrowed(forge, allows))


class _Narrowed:
    def __init__(self, forge: Forge, allows: Callable[[str], bool]) -> None:
        self._forge, self._allows = forge, allows

    def __getattr__(self, name: str) -> Any:
        return getattr(self._forge, name)

    async def can_write(self, user: User) -> bool:
        return self._allows(user.login) and await self._forge.can_write(user)
