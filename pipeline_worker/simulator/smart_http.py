"""Git's smart HTTP. Git itself serves fetches; pushes are judged here, where the forge's rules are."""

import base64
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote

from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.gitstore import NO_COMMIT, GitFailed
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import Answer, Refusal
from pipeline_worker.simulator.site import SimulatedForge
from pipeline_worker.simulator.traffic import Request

FLUSH = b"0000"
PUSH_CAPABILITIES = "report-status delete-refs side-band-64k quiet atomic ofs-delta object-format=sha1"
HIDDEN_REFS = ("refs/pull/", "refs/merge-requests/", "refs/keep-around/", "refs/pipelines/")


@dataclass
class Update:
    old: str
    new: str
    ref: str
    refusal: str = ""
    explanation: str = ""


def _packet(content: bytes) -> bytes:
    return b"%04x%s" % (len(content) + 4, content)


def find_work(forge: SimulatedForge, request: Request, body: bytes) -> Callable[[], Awaitable[Answer]] | None:
    match = re.fullmatch(r"/(.+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)", request.path)
    if not match or request.path.startswith("/api/"):
        return None
    listing = match[2] == "info/refs"
    service = dict(request.query).get("service", "") if listing else match[2]
    if service not in ("git-upload-pack", "git-receive-pack"):
        return None
    request.kind = "git"
    # Before a large push, git tries its credentials with an empty one.
    listing_only = listing or body == FLUSH
    request.action = "list_refs" if listing_only else "fetch" if service == "git-upload-pack" else "push"
    if request.action == "push":
        request.refs = tuple(map(os.fsdecode, re.findall(rb"refs/[^\s\0]+", body.partition(b"PACK")[0])))
    return partial(_serve, forge, request, unquote(match[1]), service, None if listing else body)


def _credentials(request: Request) -> tuple[str, str]:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        username, _, password = base64.b64decode(encoded).decode().partition(":")
        return (username, password) if scheme.lower() == "basic" else ("", "")
    return "", ""


async def _serve(
    forge: SimulatedForge, request: Request, path: str, service: str, body: bytes | None
) -> Answer:
    username, token = _credentials(request)
    pushing = service == "git-receive-pack"
    try:
        if not (repo := forge.find_repository(path)):
            raise Refusal(404, "Repository not found.") if token else Refusal(401)
        user = request.user = forge.admit_git(username, token, repo, push=pushing)
        if not pushing:
            output = await _upload(repo, request, body)
        elif body is None:
            output = _advertise(repo)
        else:
            assert user is not None
            output = await _receive(repo, user, token, body)
    except Refusal as refusal:
        headers = {"Content-Type": "text/plain", "WWW-Authenticate": 'Basic realm="forge"'}
        return Answer(f"{refusal.message}\n".encode(), refusal.status, headers)
    if body is None and not output.startswith(_packet(b"version 2\n")):
        output = _packet(f"# service={service}\n".encode()) + FLUSH + output
    kind = f"application/x-{service}-{'advertisement' if body is None else 'result'}"
    return Answer(output, headers={"Content-Type": kind, "Cache-Control": "no-cache"})


async def _upload(repo: Repository, request: Request, body: bytes | None) -> bytes:
    options = ["--stateless-rpc", *(["--advertise-refs"] if body is None else [])]
    protocol = request.headers.get("git-protocol", "")
    try:
        return await repo.git.run("upload-pack", *options, ".", stdin=body or b"", GIT_PROTOCOL=protocol)
    except GitFailed as error:
        return _packet(f"ERR {str(error).removeprefix('fatal: git ').strip()[:1000]}".encode())


def _advertise(repo: Repository) -> bytes:
    lines = [f"{sha} {ref}" for ref, sha in sorted(repo.git.refs.items()) if not ref.startswith(HIDDEN_REFS)]
    lines = lines or [f"{NO_COMMIT} capabilities^{{}}"]
    lines[0] += f"\0{PUSH_CAPABILITIES}"
    return b"".join(_packet(os.fsencode(f"{line}\n")) for line in lines) + FLUSH


def _parse_push(body: bytes) -> tuple[list[Update], list[str], bytes]:
    """The updates, the client's capabilities and the pack."""
    updates, capabilities, at = [], [], 0
    try:
        while size := int(body[at : at + 4], 16):
            command, _, wishes = os.fsdecode(body[at + 4 : at + size]).removesuffix("\n").partition("\0")
            capabilities += wishes.split()
            if not command.startswith("shallow "):
                old, new, ref = command.split(" ", 2)
                updates.append(Update(old, new, ref))
            at += size
    except ValueError:
        raise Refusal(400, "Malformed push.") from None
    return updates, capabilities, body[at + 4 :]


async def _judge(repo: Repository, user: Account, token: str, update: Update) -> None:
    if update.ref.startswith(HIDDEN_REFS):
        update.refusal = "deny updating a hidden ref"
    elif not repo.git.can_hold(update.ref):
        update.refusal = "failed to update ref"
    elif update.ref.startswith("refs/heads/"):
        branch = update.ref.removeprefix("refs/heads/")
        try:
            known = set(repo.branches.values())
            commits = [] if update.new == NO_COMMIT else await repo.git.log(update.new, *known)
        except GitFailed:
            update.refusal = "missing necessary objects"
            return
        if update.new == NO_COMMIT and branch == repo.default_branch:
            update.refusal = f"refusing to delete the current branch: {update.ref}"
        elif words := await repo.forge.push_refusal(repo, user, branch, commits, token):
            update.explanation, _, update.refusal = words.rpartition("\n")


async def _receive(repo: Repository, user: Account, token: str, body: bytes) -> bytes:
    updates, capabilities, pack = _parse_push(body)
    if not updates:
        return b""
    if pack:
        with suppress(GitFailed):  # reported for each ref, as missing objects
            await repo.git.run("unpack-objects", "-q", stdin=pack)
    for update in updates:
        await _judge(repo, user, token, update)
    for update in updates:
        _check_old(repo, update)
    spoilt = "atomic" in capabilities and any(update.refusal for update in updates)
    for update in updates:
        _check_old(repo, update)
        if update.refusal or spoilt:
            update.refusal = update.refusal or "atomic transaction failed"
            repo.refused_pushes.append((update.ref, f"{update.explanation} {update.refusal}".strip()))
        elif update.ref.startswith("refs/heads/"):
            await repo.move_branch(user, update.ref.removeprefix("refs/heads/"), update.new)
        elif update.new != update.old:
            repo.git.set_ref(update.ref, update.new)
    return _report(updates, side_band="side-band-64k" in capabilities)


def _check_old(repo: Repository, update: Update) -> None:
    actual = repo.git.refs.get(update.ref, NO_COMMIT)
    if actual != update.old and not update.refusal:
        update.refusal = f"cannot lock ref '{update.ref}': is at {actual} but expected {update.old}"


def _report(updates: list[Update], *, side_band: bool) -> bytes:
    lines = ["unpack ok", *(f"ng {u.ref} {u.refusal}" if u.refusal else f"ok {u.ref}" for u in updates)]
    packets = [*(_packet(os.fsencode(f"{line}\n")) for line in lines), FLUSH]
    if not side_band:
        return b"".join(packets)
    notices = [os.fsencode(f"\2{update.explanation}\n") for update in updates if update.explanation]
    return b"".join(map(_packet, [*notices, *(b"\1" + packet for packet in packets)])) + FLUSH
