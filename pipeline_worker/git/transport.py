"""Fetching and pushing. The credential reaches git through its environment, and goes to one host only."""

import base64
import os
import re
import uuid
from collections.abc import Awaitable, Callable, Sequence
from urllib.parse import urlsplit

from pipeline_worker.errors import NeedsPerson, NotFound, Problem, Refused, RetryLater, Superseded
from pipeline_worker.git.repository import Outcome, Repository, branch_ref
from pipeline_worker.model import Remote
from pipeline_worker.network import authorities_file, has_private_authorities, proxy_for

RemoteSource = Callable[[], Awaitable[Remote]]
"""Asked at every use, so that a long job never holds an expired token."""

_TIMEOUT = 3600
# What git alone can use: a SOCKS proxy, and authorities of its own.
_NETWORK_VARIABLES = ("all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH")
_CONFIG = {
    "protocol.version": "2",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
    # A pack appears in one step, so a commit that is present has everything that it refers to.
    "fetch.unpackLimit": "1",
    # Offers old commits early, so that one round of negotiation is nearly always enough.
    "fetch.negotiationAlgorithm": "skipping",
}
_HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$REMOTE_USERNAME" "$REMOTE_PASSWORD"; }; f"""
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
_UNKNOWN_TOKEN = re.compile(r"Authentication failed|could not read Username|(error:|HTTP) 401")
_FORBIDDEN = re.compile(r"(error:|HTTP) 403")
_REDIRECTED = re.compile(r"returned error: 30[1278]")
_LOST_RACE = re.compile(r"stale info|but expected|reference already exists|incorrect old value")
_FAILURES: tuple[tuple[str, type[Problem], str], ...] = (
    (r"couldn't find remote ref|not our ref|unadvertised object", NotFound, "It may have been deleted."),
    (r"error: (408|429|5\d\d)|HTTP (408|429|5\d\d)|rate limit", RetryLater, ""),
    (
        r"Authentication failed|could not read Username|(error:|HTTP) 40[13]",
        Refused,
        "Check that the bot's credentials are valid and give access to the repository's contents.",
    ),
    (
        r"not found|(error:|HTTP) 404|does not appear to be a git repository",
        NotFound,
        "Check that the repository exists and that the bot can see it.",
    ),
    (r"certificate", NeedsPerson, "Point SSL_CERT_FILE at the certificate authority's file."),
    (r"transport '.*' not allowed|mismatched algorithms", NeedsPerson, "Use HTTP(S) and a SHA-1 repository."),
)


async def fetch_commits(
    repository: Repository, source: RemoteSource, commits: Sequence[str], depth: int | None = None
) -> None:
    await fetch(repository, source, commits, depth)
    for commit in commits:
        remember(repository, commit)


async def fetch_branch(
    repository: Repository, source: RemoteSource, name: str, depth: int | None = None
) -> str:
    # A ref of its own, so that concurrent fetches never contend for a lock.
    landing = f"refs/seen/{uuid.uuid4().hex}"
    await fetch(repository, source, [f"{branch_ref(name)}:{landing}"], depth)
    head = (repository.folder / landing).read_text().strip()
    remember(repository, head)
    (repository.folder / landing).unlink(missing_ok=True)
    return head


async def push(
    repository: Repository, source: RemoteSource, commit: str, branch: str, expected: str | None
) -> None:
    ref = branch_ref(branch)
    options = ("push", "--porcelain", "--no-verify", f"--force-with-lease={ref}:{expected or ''}")
    outcome = await _talk(repository, source, options, [f"{commit}:{ref}"])
    if b"[remote rejected]" in outcome.stdout and _LOST_RACE.search(f"{outcome.stdout!r} {outcome.stderr}"):
        # curl resends a request whose answer was lost, so the push that beat us may be our own. Asking again
        # settles that, as the lease still holds.
        outcome = await _talk(repository, source, options, [f"{commit}:{ref}"])
    if outcome.status == 0:
        return
    rejection = re.search(r"^!\t.*\t(.*)", outcome.stdout.decode(errors="replace"), re.MULTILINE)
    if rejection is None or "remote failure" in rejection[1]:
        raise _explain("push", outcome.stderr)
    said = [line.strip() for line in re.findall(r"^remote: (.*\S)", outcome.stderr, re.MULTILINE)]
    reason = " ".join([*said, rejection[1]])[:2000]
    if _LOST_RACE.search(reason):
        raise Superseded(f"The branch {branch} moved while we worked, so nothing was pushed.")
    raise Refused(f"The forge refused the push to {branch}: {reason}")


def remember(repository: Repository, commit: str) -> None:
    """Later fetches offer these commits to the server, which then sends only what is new."""
    repository.write(f"refs/seen/{commit}", f"{commit}\n")


async def fetch(
    repository: Repository, source: RemoteSource, wanted: Sequence[str], depth: int | None = None
) -> None:
    options = (*_FETCH, f"--depth={depth}") if depth else _FETCH
    outcome = await _talk(repository, source, options, wanted)
    if outcome.status != 0:
        raise _explain("fetch", outcome.stderr)


async def _talk(
    repository: Repository, source: RemoteSource, options: Sequence[str], refspecs: Sequence[str]
) -> Outcome:
    remote = await source()
    args = (*options, "--", remote.url, *refspecs)
    # Sending the credential unasked saves a round trip, but git would send it on after a redirect.
    basic = base64.b64encode(f"{remote.username}:{remote.password}".encode()).decode()
    header = {"http.extraHeader": f"Authorization: Basic {basic}"} if remote.password else {}
    env = _environment(remote.url, {**header, "http.followRedirects": "false"})
    outcome = await repository.attempt(*args, env=env, timeout=_TIMEOUT)
    if outcome.status != 0 and _REDIRECTED.search(outcome.stderr):
        # A renamed repository. This helper answers for the original host alone.
        url = urlsplit(remote.url)
        env = _environment(remote.url, {f"credential.{url.scheme}://{url.netloc}.helper": _HELPER})
        env |= {"REMOTE_USERNAME": remote.username, "REMOTE_PASSWORD": remote.password}
        outcome = await repository.attempt(*args, env=env, timeout=_TIMEOUT)
    if outcome.status != 0 and remote.password.startswith("ghs_") and _UNKNOWN_TOKEN.search(outcome.stderr):
        # The next request to the API finds that out too, and gets another.
        raise RetryLater("GitHub no longer takes the App's token for git.")
    if (
        remote.username == "x-access-token"
        and _FORBIDDEN.search(outcome.stderr)
        and "remote:" not in outcome.stderr
    ):
        raise RetryLater("GitHub turned git away and gave no reason, as it does at a rate limit.")
    stdout, stderr = outcome.stdout, outcome.stderr
    for secret in (basic, remote.password) if remote.password else ():
        stdout, stderr = stdout.replace(secret.encode(), b"***"), stderr.replace(secret, "***")
    return Outcome(outcome.status, stdout, stderr)


def _environment(url: str, extra: dict[str, str]) -> dict[str, str]:
    config = _CONFIG | extra
    if has_private_authorities():
        config |= dict.fromkeys(("http.sslCAInfo", "http.proxySSLCAInfo"), authorities_file())
    if proxy := proxy_for(url):
        config["http.proxy"] = proxy
    env = {name: os.environ[name] for name in _NETWORK_VARIABLES if name in os.environ}
    env |= {"GIT_ALLOW_PROTOCOL": "https:http:file", "GIT_CONFIG_COUNT": str(len(config))}
    for number, (key, value) in enumerate(config.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


def _explain(verb: str, stderr: str) -> Problem:
    message = f"git could not {verb}: {' '.join(stderr.split())[:1000]}"
    for pattern, error, remedy in _FAILURES:
        if re.search(pattern, stderr):
            return error(f"{message} {remedy}".strip())
    return RetryLater(message)
