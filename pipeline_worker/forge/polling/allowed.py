"""A forge on which only the allowed authors count as having write access."""

from collections.abc import Callable
from typing import cast

from pipeline_worker.forge.protocol import Forge
from pipeline_worker.model import User
from pipeline_worker.overlay import Overlay


def for_allowed_authors(forge: Forge, allows: Callable[[str], bool]) -> Forge:
    return cast(Forge, _Narrowed(forge, allows))


class _Narrowed(Overlay):
    def __init__(self, forge: Forge, allows: Callable[[str], bool]) -> None:
        super().__init__(forge)
        self._forge, self._allows = forge, allows

    async def can_write(self, user: User) -> bool:
        return self._allows(user.login) and await self._forge.can_write(user)
