"""The people who have signed in, and the forge's latest word on what each can read."""

import asyncio
import base64
import hashlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import json
from msgspec.structs import replace

from bot.web.access.viewer import OPERATOR, Viewer
from pipeline_worker.forge.signin import Grant, Reach, SignedOut, SignIn, sign_ins
from pipeline_worker.model import Value
from pipeline_worker.orders import Sender
from pipeline_worker.settings import Settings
from pipeline_worker.store.shelf import DAY, Shelf

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

KEPT_SECONDS = 180 * DAY  # as long as GitHub honours an unused refresh token
AGAIN = "The forge no longer vouches for {}, who must sign in to the dashboard again."


class Person(Value):
    sender: Sender
    sealed: bytes
    """Their `Grant`, encrypted, so that a copy of Redis opens nothing on the forge. Empty once refused."""
    reach: tuple[Reach, ...] = ()
    checked: float = 0


class People:
    def __init__(self, shelf: Shelf, settings: Callable[[], Settings], now: Callable[[], float]) -> None:
        self._shelf, self._settings, self._now = shelf, settings, now
        self._checks: dict[str, asyncio.Task[Person]] = {}

    async def admit(self, sign_in: SignIn, grant: Grant) -> Sender:
        sender = Sender(await sign_in.user(grant), sign_in.forge)
        await self._look(sign_in, Person(sender, _cipher(sign_in).encrypt(json.encode(grant))), grant)
        return sender

    async def viewer(self, sender: Sender) -> Viewer:
        if sender.user is None:
            return OPERATOR
        stored = await self._shelf.get(_key(sender))
        person = json.decode(stored, type=Person) if stored else None
        sign_in = sign_ins(self._settings()).get(sender.forge or "")
        if person is None or not person.sealed or sign_in is None:
            raise SignedOut(AGAIN.format(sender.name))
        age, limit = self._now() - person.checked, self._settings().dashboard.recheck_seconds
        if age >= limit / 2:  # early, so that a person who is busy never waits for it
            check = self._checking(sign_in, person)
            if age >= limit:
                person = await asyncio.shield(check)
        return Viewer(person.sender, {one.repo.key: one for one in person.reach})

    async def aclose(self) -> None:
        """Cutting a check short could lose a refresh token that works only once."""
        await asyncio.gather(*self._checks.values(), return_exceptions=True)

    def _checking(self, sign_in: SignIn, person: Person) -> asyncio.Task[Person]:
        key = person.sender.key

        def finished(check: asyncio.Task[Person]) -> None:
            del self._checks[key]
            if not check.cancelled():
                check.exception()  # if nobody waited for it, whoever next does will hear of the fault

        if key not in self._checks:
            self._checks[key] = asyncio.create_task(self._check(sign_in, person))
            self._checks[key].add_done_callback(finished)
        return self._checks[key]

    async def _check(self, sign_in: SignIn, person: Person) -> Person:
        from cryptography.fernet import InvalidToken

        try:
            grant = json.decode(_cipher(sign_in).decrypt(person.sealed), type=Grant)
            try:
                return await self._look(sign_in, person, grant)
            except SignedOut:
                grant = await sign_in.refresh(grant)
            person = replace(person, sealed=_cipher(sign_in).encrypt(json.encode(grant)))
            await self._shelf.put(_key(person.sender), json.encode(person), KEPT_SECONDS)
            return await self._look(sign_in, person, grant)
        except (SignedOut, InvalidToken):
            latest = await self._update(person, replace(person, sealed=b"", reach=()))
            if latest.sealed:  # another process refreshed the grant first
                return await self._check(sign_in, latest)
            raise SignedOut(AGAIN.format(person.sender.name)) from None

    async def _look(self, sign_in: SignIn, person: Person, grant: Grant) -> Person:
        asked, new = self._now(), not person.checked
        user, reach = await sign_in.user(grant), await sign_in.reach(grant)
        seen = Person(Sender(user, sign_in.forge), person.sealed, tuple(reach), asked)
        if new:
            await self._shelf.put(_key(seen.sender), json.encode(seen), KEPT_SECONDS)
        else:
            await self._update(person, seen)
        return seen

    async def _update(self, was: Person, now: Person) -> Person:
        """Unless they have a newer grant by now. Returns what is stored."""

        def revised(stored: bytes | None) -> bytes:
            if stored and json.decode(stored, type=Person).sealed not in (was.sealed, b""):
                return stored
            return json.encode(now)

        return json.decode(await self._shelf.revise(_key(was.sender), revised, KEPT_SECONDS), type=Person)


def _cipher(sign_in: SignIn) -> "Fernet":
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(f"grant:{sign_in.secret}".encode()).digest()))


def _key(sender: Sender) -> str:
    return f"pw:person:1:{sender.key.replace(':', '-')}"
