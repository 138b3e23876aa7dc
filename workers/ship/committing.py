"""Makes the run's commit as the user's own `git commit` would: through their hooks, and with their key."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from pipeline_worker.errors import NeedsPerson
from pipeline_worker.git.repository import committing_as
from pipeline_worker.model import Identity
from pipeline_worker.text.markdown import fenced
from workers.context import Context
from workers.local.place import Place
from workers.ship.home import home_of, share
from workers.ship.kept import NO_HOOKS, kept_folder
from workers.ship.values import Shipment
from workers.values import Draft

HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")
INSTALLED = ("node_modules", ".venv")
"""Where hooks look for their tools."""
MAX_SAID_CHARS = 4000


class Hooked(NamedTuple):
    tree: str
    message: str


async def through_hooks(context: Context, draft: Draft, parent: str) -> Hooked:
    """What the user's commit hooks make of the draft. Raises `NeedsPerson` if one refuses it."""
    place, local = (await home_of(context)).place, context.services.settings.local
    hooks = Path(await place.line("rev-parse", "--path-format=absolute", "--git-path", "hooks"))
    # Hooks run the repository's code, and cannot be confined.
    if local.sandbox or not local.git_hooks or not any(os.access(hooks / name, os.X_OK) for name in HOOKS):
        return Hooked(draft.tree, draft.message)
    async with _staged(context, place, draft.tree, parent) as spare:
        outcome = await spare.attempt(
            *("-c", f"core.hooksPath={hooks}", "commit", "--quiet", "--no-gpg-sign", "--allow-empty"),
            *("--cleanup=whitespace", "--file=-"),
            stdin=draft.message.encode(),
            env=_as(await context.forge.identity()),
        )
        if outcome.status:
            said = (outcome.stdout.decode(errors="replace") + outcome.stderr).strip()[-MAX_SAID_CHARS:]
            raise NeedsPerson(
                "Your git hook refused the commit, so I have not pushed. Mend what it asks for, "
                "or switch `local.git_hooks` off." + f"\n\n{fenced(said)}" * bool(said)
            )
        message = (await spare.line("cat-file", "commit", "HEAD")).partition("\n\n")[2]
        return Hooked(await spare.line("rev-parse", "HEAD^{tree}"), f"{message}\n")


@asynccontextmanager
async def _staged(context: Context, place: Place, tree: str, parent: str) -> AsyncIterator[Place]:
    """A passing worktree at `parent`, with `tree` staged. One that a crash has left is replaced."""
    folder = kept_folder(context.services.settings, context.need(Shipment)).with_suffix(".commit")
    remove = ("worktree", "remove", "--force", "--force", str(folder))
    await place.attempt(*remove)
    await place.git(*NO_HOOKS, "worktree", "add", "-ff", "--detach", "--no-checkout", str(folder), parent)
    try:
        spare = await Place.at(folder)
        await spare.git(*NO_HOOKS, "read-tree", "--reset", "-u", "--no-recurse-submodules", tree)
        for name in INSTALLED:
            if (place.root / name).is_dir() and not (folder / name).exists():
                (folder / name).mkdir()  # a link in its place would not match an ignored `name/`
                for each in (place.root / name).iterdir():
                    (folder / name / each.name).symlink_to(each)
        yield spare
    finally:
        await place.attempt(*remove)


async def as_the_users(context: Context, draft: Draft, parent: str, message: str) -> tuple[Draft, str]:
    """With this message, and signed if they sign. Also a note if that failed, which holds nothing up."""
    place, note = (await home_of(context)).place, ""
    signs = await place.line("config", "--type=bool", "--get", "commit.gpgSign", ok=(0, 1)) == "true"
    if message == draft.message and not signs:
        return draft, note
    args, env = ("commit-tree", "-p", parent, draft.tree), _as(await context.forge.identity())
    signed = await place.attempt(*args, "-S", stdin=message.encode(), env=env) if signs else None
    if signed and signed.status:
        note = f" It is NOT signed: {' '.join(signed.stderr.split())[:200]}"
    made = signed.stdout if signed and not note else await place.git(*args, stdin=message.encode(), env=env)
    await share(context, commit := made.decode().strip())
    bundle = await (await context.code.clone()).bundle(commit, [context.head])
    saved = await context.services.records.put_blob(bundle)
    return replace(draft, commit=commit, bundle=saved, message=message), note


def _as(identity: Identity) -> dict[str, str]:
    return committing_as(identity.name, identity.email)
