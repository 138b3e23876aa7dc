"""The forge as the command line has it: the real one with the user's name on commits, or none at all."""

import asyncio
import getpass
import hashlib
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, cast

from pipeline_worker.errors import NeedsPerson
from pipeline_worker.forge.forges import Forges
from pipeline_worker.forge.protocol import Dialect, Forge
from pipeline_worker.model import Branch, Identity, Repo, User
from pipeline_worker.overlay import Overlay
from pipeline_worker.yamlfile import MAX_BYTES
from workers.local.place import Place

NO_FORGE = (
    "This step needs a forge, and the run works in a folder without one. Take the step out, "
    "or run the workflow with the forge, in a clone of a GitHub or GitLab repository."
)


def system_user() -> User:
    with suppress(KeyError, OSError):
        return User(0, getpass.getuser())
    return User(0, "you")


class _Signing(Overlay):
    def __init__(self, forge: Forge, author: tuple[str, str]) -> None:
        super().__init__(forge)
        self._name, self._email = author

    async def identity(self) -> Identity:
        account: Identity = await self._inner.identity()
        return Identity(account.user, self._name or account.name, self._email or account.email)


class _SigningForges(Overlay):
    def __init__(self, forges: Forges, author: tuple[str, str]) -> None:
        super().__init__(forges)
        self._author = author

    def open(self, repo: Repo) -> Forge:
        return cast(Forge, _Signing(self._inner.open(repo), self._author))


def as_author(forges: Forges, author: tuple[str, str]) -> Forges:
    return cast(Forges, _SigningForges(forges, author))


def folder_repo(folder: Path) -> Repo:
    """No forge gives a repository a negative id, so the forge's name here means nothing."""
    return Repo("github", -int(hashlib.sha256(os.fsencode(folder)).hexdigest()[:13], 16), folder.name or "/")


class NoForge:
    """Answers for a folder what every step asks first, and refuses the rest. It is its own `Forges`."""

    dialect = Dialect("this folder", "pull or merge request", "#", 1_000_000, "suggestion")
    branch_name = "folder"

    def __init__(self, place: Place, others: Forges) -> None:
        self._place, self._others = place, others
        self.repo = folder_repo(place.folder)
        self.head = ""
        """The snapshot that the run in hand set out from."""

    def open(self, repo: Repo) -> Forge:
        return cast(Forge, self)

    def secrets(self) -> Collection[str]:
        return self._others.secrets()

    async def identity(self) -> Identity:
        user, (name, email) = system_user(), await self._place.author()
        return Identity(user, name or user.login, email or f"{user.login}@localhost")

    async def default_branch(self) -> str:
        return self.branch_name

    async def branch(self, name: str) -> Branch:
        return Branch(name, self.head, protected=False) if name == self.branch_name else await self._refuse()

    async def read_file(self, path: str) -> bytes | None:
        file = self._place.folder / path
        if not (file.is_file() and file.resolve().is_relative_to(self._place.folder)):
            return None
        with file.open("rb") as opened:
            return await asyncio.to_thread(opened.read, MAX_BYTES + 1)

    async def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise NeedsPerson(NO_FORGE)

    def __getattr__(self, name: str) -> Any:
        return self._refuse
