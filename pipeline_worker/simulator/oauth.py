"""The authorization code flow with PKCE, as both forges run it."""

from __future__ import annotations

import base64
import hashlib
import re
import secrets
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

from yarl import URL

from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.routing import Answer, Call, Json, Refusal

if TYPE_CHECKING:
    from pipeline_worker.simulator.site import SimulatedForge

CLIENT_ID = "Iv23simulated"
CLIENT_SECRET = "simulated-client-secret"
VERIFIER = re.compile(r"[A-Za-z0-9._~-]{43,128}")


@dataclass(frozen=True)
class Consent:
    user: Account
    redirect_uri: str
    challenge: str


class OAuth:
    def __init__(self, forge: SimulatedForge) -> None:
        self._forge = forge
        self.token_seconds = 28800 if forge.name == "github" else 7200
        self._codes: dict[str, Consent] = {}
        self._refreshes: dict[str, tuple[Account, str]] = {}
        """Each refresh token, with its user and the access token that came with it."""

    def environment(self) -> dict[str, str]:
        """The variables that let people sign in to the product with this forge."""
        prefix = f"PIPELINE_WORKER_DASHBOARD__{self._forge.name.upper()}__"
        return {f"{prefix}CLIENT_ID": CLIENT_ID, f"{prefix}CLIENT_SECRET": CLIENT_SECRET}

    def expire_tokens(self) -> None:
        for _, access in self._refreshes.values():
            self._forge.tokens.pop(access, None)

    def revoke(self, user: Account) -> None:
        """The user withdraws their authorisation."""
        for refresh in [token for token, (holder, _) in self._refreshes.items() if holder == user]:
            self._forge.tokens.pop(self._refreshes.pop(refresh)[1], None)

    def authorize(self, call: Call[Any]) -> Answer:
        """Nobody has a password: the page lists the accounts, and `login` chooses one."""
        query = call.query
        if query.get("client_id") != CLIENT_ID or not query.get("redirect_uri"):
            raise Refusal(404)
        if query.get("code_challenge") and query.get("code_challenge_method") != "S256":
            raise Refusal(400, "The code challenge method must be S256.")
        if (user := self._forge.users.get(query.get("login", ""))) is None:
            people = [escape(login) for login, account in self._forge.users.items() if not account.bot]
            links = "".join(f'<li><a href="{escape(call.link(login=one))}">{one}</a>' for one in people)
            icon = '<link rel="icon" href="data:,">'  # or a browser asks for one that we do not have
            page = f"<!doctype html><title>Sign in</title>{icon}<h1>Sign in as</h1><ul>{links}</ul>"
            return Answer(page.encode(), headers={"Content-Type": "text/html; charset=utf-8"})
        code = secrets.token_hex(10)
        self._codes[code] = Consent(user, query["redirect_uri"], query.get("code_challenge", ""))
        back = URL(query["redirect_uri"]).update_query(code=code, state=query.get("state", ""))
        return Answer(status=302, headers={"Location": str(back)})

    def knows_client(self, form: Json) -> bool:
        return (form.get("client_id"), form.get("client_secret")) == (CLIENT_ID, CLIENT_SECRET)

    def redeem(self, form: Json) -> Json | None:
        """A code or a refresh token works once. Refreshing also ends the old access token."""
        if form.get("grant_type") == "refresh_token":
            if (held := self._refreshes.pop(form.get("refresh_token", ""), None)) is None:
                return None
            self._forge.tokens.pop(held[1], None)
            return self._issue(held[0])
        consent = self._codes.pop(form.get("code", ""), None)
        verifier = form.get("code_verifier", "")
        digest = hashlib.sha256(verifier.encode()).digest()
        proof = base64.urlsafe_b64encode(digest).rstrip(b"=").decode() if VERIFIER.fullmatch(verifier) else ""
        if consent and consent.redirect_uri == form.get("redirect_uri") and consent.challenge in ("", proof):
            return self._issue(consent.user)
        return None

    def _issue(self, user: Account) -> Json:
        prefixes = ("ghu_", "ghr_") if self._forge.name == "github" else ("", "")
        access, refresh = (prefix + secrets.token_hex(18) for prefix in prefixes)
        self._forge.tokens[access], self._refreshes[refresh] = user, (user, access)
        return {"access_token": access, "refresh_token": refresh, "expires_in": self.token_seconds}
