"""The App's key, its tokens, and what each caller may do."""

from __future__ import annotations

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING

from pipeline_worker.simulator.accounts import Account, at_least
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import Call, Refusal

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

    from pipeline_worker.simulator.github.site import GitHub

    GitHubCall = Call[GitHub]
else:
    GitHubCall = Call

API = "/api/v3"
REPO = API + "/(?:repos/{owner}/{repo}|repositories/{#repository})"
APP_ID = 424242
CLIENT_ID = "Iv23simulated"
PERMISSIONS = {
    "metadata": "read",
    "contents": "write",
    "pull_requests": "write",
    "issues": "write",
    "actions": "write",
    "checks": "read",
    "statuses": "read",
}
LONGEST_JWT_SECONDS = 600


@dataclass
class Grant:
    """What an installation token stands for."""

    installation: int
    repositories: set[int] | None
    """None is all that the installation has."""
    permissions: Mapping[str, str]
    expires_at: datetime


@cache
def app_key() -> RSAPrivateKey:
    """Made once in a process, because that is slow."""
    from cryptography.hazmat.primitives.asymmetric import rsa

    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def app_key_pem() -> str:
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    return app_key().private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()


def check_jwt(token: str) -> None:
    import jwt

    try:
        claims = jwt.decode(token, app_key().public_key(), ["RS256"], {"require": ["iat", "exp", "iss"]})
    except jwt.ExpiredSignatureError:
        raise Refusal(401, "'Expiration time' claim ('exp') must be a numeric value in the future") from None
    except jwt.InvalidTokenError:
        raise Refusal(401, "A JSON web token could not be decoded") from None
    if claims["exp"] > time.time() + LONGEST_JWT_SECONDS:
        raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")
    if str(claims["iss"]) not in (str(APP_ID), CLIENT_ID):
        raise Refusal(401, "'Issuer' claim ('iss') does not name this App")


def covers(permissions: Mapping[str, str], name: str, level: str) -> bool:
    return permissions.get(name) in (level, "write")


def mint(forge: GitHub, installation: int, repositories: set[int] | None, rights: Mapping[str, str]) -> str:
    token = f"ghs_{APP_ID}_{secrets.token_urlsafe(24)}.{secrets.token_urlsafe(48)}"
    expiry = forge.now() + timedelta(seconds=forge.token_seconds)
    forge.grants[token] = Grant(installation, repositories, {"metadata": "read", **rights}, expiry)
    return token


def holder(forge: GitHub, token: str) -> Account:
    if (grant := forge.grants.get(token)) and grant.expires_at > forge.now():
        return forge.bot
    if token in forge.tokens:
        return forge.tokens[token]
    raise Refusal(401, "Bad credentials" if token else "Requires authentication")


def _in_scope(forge: GitHub, grant: Grant, repo: Repository) -> bool:
    chosen = grant.repositories is None or repo.id in grant.repositories
    return chosen and forge.installation_id(repo) == grant.installation


def can_see(forge: GitHub, token: str, repo: Repository) -> bool:
    if grant := forge.grants.get(token):
        return not repo.private or _in_scope(forge, grant, repo)
    return not repo.private or at_least(repo.role(holder(forge, token)), "read")


def may(forge: GitHub, token: str, repo: Repository, needs: str) -> bool:
    """`needs` reads like `contents:write`, or `issues|pull_requests:read` where either will do."""
    names, _, level = needs.partition(":")
    if level == "read" and not repo.private:
        return True
    if grant := forge.grants.get(token):
        granted = any(covers(grant.permissions, name, level) for name in names.split("|"))
        return granted and _in_scope(forge, grant, repo)
    open_to_readers = level == "read" or "issues" in names or "pull_requests" in names
    role = repo.role(holder(forge, token))
    return (
        at_least(role, "admin") if names == "administration" else open_to_readers or at_least(role, "write")
    )


def require(call: GitHubCall, repo: Repository, needs: str) -> None:
    if not can_see(call.forge, call.token, repo):
        raise Refusal(404)
    if not may(call.forge, call.token, repo, needs):
        caller = "integration" if call.token in call.forge.grants else "personal access token"
        raise Refusal(403, f"Resource not accessible by {caller}")


def admit(call: GitHubCall) -> None:
    headers, needs = call.request.headers, call.route.needs
    if needs == "nothing":
        return
    if not headers.get("user-agent"):
        raise Refusal(403, "Please make sure your request has a User-Agent header")
    if headers.get("x-github-api-version", "2022-11-28") != "2022-11-28":
        raise Refusal(400, "The version in the X-GitHub-Api-Version header is not a supported version")
    scheme, _, call.token = headers.get("authorization", "").partition(" ")
    if needs == "jwt":
        check_jwt(call.token if scheme.lower() == "bearer" else "")
        call.user = call.forge.bot
    else:
        call.user = holder(call.forge, call.token if scheme.lower() in ("bearer", "token") else "")
    if "repo" in call.path or "repository" in call.path:
        _find_repository(call)


def _find_repository(call: GitHubCall) -> None:
    key = call.path.get("repository") or f"{call.path['owner']}/{call.path['repo']}"
    if not (repo := call.forge.find_repository(key)):
        raise Refusal(404)
    call.repo = repo
    if call.route.needs != "jwt":
        require(call, repo, call.route.needs)
    if key.lower() not in (str(repo.id), repo.path.lower()):
        rest = call.request.path.split("/", 6)[6:]
        path = "/".join([f"{API}/repositories/{repo.id}", *rest])
        query = call.link().partition("?")[2]
        url = call.headers["Location"] = call.forge.url + path + (f"?{query}" if query else "")
        raise Refusal(301 if call.request.method == "GET" else 307, "Moved Permanently", url=url)
