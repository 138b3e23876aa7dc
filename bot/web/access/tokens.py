"""API tokens. One acts as its maker, within its scopes and repositories."""

import re
import secrets
from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import json

from bot.web.access.viewer import SCOPES, Scope, Viewer, digest_of
from pipeline_worker.errors import BadInput, NotFound, Refused
from pipeline_worker.forge.signin import SignedOut
from pipeline_worker.model import Repo, Value
from pipeline_worker.orders import Sender
from pipeline_worker.store.lane import Subject
from pipeline_worker.store.shelf import DAY
from pipeline_worker.store.storage import Storage
from pipeline_worker.store.tallies import day_of

PREFIX = "pwt_"
INDEX = "pw:tokens:1"
MAX_NAME = 64
MAX_PATTERNS = 100
MAX_PATTERN = 255
MAX_FOR_A_MAKER = 200
CROWDED = 500
"""Anybody on a forge can sign in. With this many tokens stored, more take a repository that we serve."""
DEFAULT_DAYS = 365
MAX_DAYS = 3650
NO_REPOSITORY = Subject(Repo("github", 0, ""), "", 0)
"""Its entries in the audit trail are for the operator alone."""


class Token(Value, omit_defaults=False):
    digest: str
    name: str
    scopes: tuple[Scope, ...]
    repositories: tuple[str, ...]
    """Path patterns; none means all that its maker can read."""
    maker: Sender
    created: float
    expires: float | None = None
    format: Literal[1] = 1

    @property
    def id(self) -> str:
        return self.digest[:12]

    @property
    def by(self) -> str:
        return self.maker.name

    @property
    def until(self) -> str:
        return str(day_of(self.expires)) if self.expires else "revoked"

    @property
    def summary(self) -> str:
        where = ", ".join(self.repositories) or "every repository"
        return f"{self.name!r} ({self.id}): {', '.join(self.scopes)} on {where}, until {self.until}"


class Tokens:
    def __init__(self, storage: Storage, now: Callable[[], float]) -> None:
        self._shelf, self._audit, self._runs, self._now = storage.shelf, storage.audit, storage.runs, now

    async def create(
        self,
        viewer: Viewer,
        name: str,
        scopes: Iterable[str],
        repositories: Iterable[str] = (),
        days: int | str = DEFAULT_DAYS,
    ) -> tuple[str, Token]:
        """The secret, which cannot be shown again, and what is kept. With 0 `days` it never expires."""
        _in_person(viewer)
        secret, seconds = PREFIX + secrets.token_hex(32), _lifetime(days)
        stranger = not viewer.operator and not any(map(viewer.sees, await self._runs.repositories()))
        token = Token(
            digest_of(secret),
            _name(name),
            _scopes(scopes),
            _patterns(repositories),
            viewer.sender,
            self._now(),
            seconds and self._now() + seconds,
        )

        def added(stored: bytes | None) -> bytes:
            others = [one for one in self._valid(stored) if one != token]
            own = [one.name.casefold() for one in others if one.maker.key == token.maker.key]
            if token.name.casefold() in own:
                raise BadInput(f"You have a token named {token.name!r}. Revoke it, or choose another name.")
            if len(own) >= MAX_FOR_A_MAKER:
                raise BadInput(f"You have {MAX_FOR_A_MAKER} tokens, which is the most. Revoke one first.")
            if stranger and len(others) >= CROWDED:
                raise BadInput(
                    "You can read no repository that is served here, so a token would be of no use."
                )
            return json.encode([*others, token])

        # Listed before it works, and stopped before it is unlisted, so that none works unseen.
        await self._shelf.revise(INDEX, added, None)
        await self._shelf.put(_key(token.digest), json.encode(token), seconds)
        await self._audit.command(NO_REPOSITORY, viewer.name, f"create token {token.summary}")
        return secret, token

    async def listed(self, viewer: Viewer) -> list[Token]:
        """A person's own; everybody's for the operator."""
        _in_person(viewer)
        tokens = self._valid(await self._shelf.get(INDEX))
        return [token for token in tokens if viewer.operator or token.maker.key == viewer.sender.key]

    async def revoke(self, viewer: Viewer, id_or_name: str) -> Token:
        wanted = id_or_name.strip().casefold()
        found = [token for token in await self.listed(viewer) if wanted in (token.id, token.name.casefold())]
        if not found:
            raise NotFound(f"No token has the name or id {id_or_name!r}. The list of tokens shows both.")
        if len(found) > 1:
            raise BadInput(f"Several tokens have that name. Give an id: {', '.join(t.id for t in found)}.")
        await self._shelf.delete(_key(found[0].digest))
        await self._shelf.revise(
            INDEX, lambda stored: json.encode([one for one in self._valid(stored) if one not in found]), None
        )
        await self._audit.command(NO_REPOSITORY, viewer.name, f"revoke token {found[0].summary}")
        return found[0]

    async def find(self, secret: str) -> Token:
        stored = await self._shelf.get(_key(digest_of(secret)))
        if stored and self._lasts(token := json.decode(stored, type=Token)):
            return token
        raise SignedOut(
            "That token is unknown, expired or revoked. `pipeline-worker token create` makes one."
        )

    def _valid(self, index: bytes | None) -> list[Token]:
        return list(filter(self._lasts, json.decode(index or b"[]", type=list[Token])))

    def _lasts(self, token: Token) -> bool:
        return token.expires is None or token.expires > self._now()


def _in_person(viewer: Viewer) -> None:
    if viewer.sender.token:
        raise Refused("A token cannot manage tokens. Sign in, or use `pipeline-worker token`.")


def _name(name: str) -> str:
    name = name.strip()
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise BadInput(f"Give the token a name of 1 to {MAX_NAME} printable characters.")
    return name


def _words(given: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(word for text in given for word in text.lower().replace(",", " ").split()))


def _scopes(given: Iterable[str]) -> tuple[Scope, ...]:
    words = _words(given)
    unknown = [word for word in words if word not in SCOPES]
    if unknown or not words:
        problem = f"There is no scope {unknown[0]!r}." if unknown else "A token needs a scope."
        raise BadInput(f"{problem} Choose from {', '.join(SCOPES)}.")
    return tuple(scope for scope in SCOPES if scope in words)


def _patterns(given: Iterable[str]) -> tuple[str, ...]:
    words = _words(given)
    if len(words) > MAX_PATTERNS:
        raise BadInput(f"A token can name at most {MAX_PATTERNS} repositories. Use a pattern such as acme/*.")
    for word in words:
        if len(word) > MAX_PATTERN or ":" in word or not word.isprintable() or not {"/", "*"} & set(word):
            raise BadInput(f"{word[:80]!r} names no repository. Write a path such as acme/shop, or acme/*.")
    return tuple(words)


def _lifetime(days: int | str) -> int | None:
    if not (re.fullmatch(r"[0-9]{1,4}", str(days).strip()) and int(days) <= MAX_DAYS):
        raise BadInput(f"Give the token 1 to {MAX_DAYS} days, or 0 for one that never expires.")
    return int(days) * DAY or None


def _key(digest: str) -> str:
    return f"pw:token:1:{digest}"
