"""Browser sessions, and the one-time links that open the operator's. Only hashes of either are stored."""

import secrets
from dataclasses import replace

from msgspec import json
from yarl import URL

from bot.web.access.people import People
from bot.web.access.viewer import Viewer, digest_of
from pipeline_worker.forge.signin import SignedOut
from pipeline_worker.orders import Sender
from pipeline_worker.store.shelf import Shelf

COOKIE = "pw_session"
LINK_SECONDS = 3600
LISTENING = "pw:listening:1"
"""Where a browser on the machine of `serve` reaches it."""


async def operator_link(shelf: Shelf, base_url: str, next: str = "/") -> str:
    code = secrets.token_urlsafe(32)
    await shelf.put(_link_key(code), b"unused", LINK_SECONDS)
    query = {"code": code} if next == "/" else {"code": code, "next": next}
    return str((URL(base_url) / "enter").with_query(query))


class Sessions:
    def __init__(self, shelf: Shelf, people: People) -> None:
        self._shelf, self._people = shelf, people

    async def use_link(self, code: str) -> Sender:
        def used(stored: bytes | None) -> bytes:
            if stored != b"unused":
                raise SignedOut(
                    "This link has been used, or is over an hour old. "
                    "`pipeline-worker token link` prints another."
                )
            return b"used"

        await self._shelf.revise(_link_key(code), used, LINK_SECONDS)
        return Sender()

    async def open(self, sender: Sender, seconds: int) -> str:
        """Returns the cookie's value."""
        secret = secrets.token_urlsafe(32)
        await self._shelf.put(_key(secret), json.encode(sender), seconds)
        return secret

    async def viewer(self, secret: str) -> Viewer:
        stored = await self._shelf.get(_key(secret))
        if stored is None:
            raise SignedOut("This session has ended. Sign in again.")
        return replace(await self._people.viewer(json.decode(stored, type=Sender)), csrf=csrf_for(secret))

    async def close(self, secret: str) -> None:
        await self._shelf.delete(_key(secret))


def csrf_for(secret: str) -> str:
    return digest_of(f"csrf:{secret}")


def _key(secret: str) -> str:
    return f"pw:session:1:{digest_of(secret)}"


def _link_key(code: str) -> str:
    return f"pw:link:1:{digest_of(code)}"
