"""The `token` command. Whoever can reach the service's Redis is its operator."""

import sys
import time
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from bot.cli.options import DEFAULT_HOST, DEFAULT_PORT, EnvFile, Port
from bot.cli.printing import print_table, utc
from bot.cli.stored import read_store

if TYPE_CHECKING:
    from bot.web.access.tokens import Tokens
    from pipeline_worker.store.storage import Storage

token = App(name="token", help="Create, list and revoke API tokens, or print a link to the dashboard.")

Scopes = Annotated[
    tuple[str, ...],
    Parameter(
        name=["--scope", "--scopes"],
        negative="",
        show_default=False,
        help="pipelines:read (the default), pipelines:write or approvals:decide. Repeat it, or use commas.",
    ),
]
Repositories = Annotated[
    tuple[str, ...],
    Parameter(
        name=["--repository", "--repo"],
        negative="",
        show_default=False,
        help="Limit it to a path such as acme/shop; * is a wildcard. Repeat it, or use commas.",
    ),
]


def _tokens(storage: "Storage") -> "Tokens":
    from bot.web.access.tokens import Tokens

    return Tokens(storage, time.time)


@token.command
def create(
    name: Annotated[str, Parameter(help="What it is for.")],
    *,
    scopes: Scopes = ("pipelines:read",),
    repositories: Repositories = (),
    days: Annotated[int, Parameter(help="How long it lasts; 0 for until it is revoked.")] = 365,
    env_file: EnvFile = None,
) -> None:
    """Print a new token, once. It acts as the operator, within its scopes and repositories."""
    from bot.web.access.viewer import OPERATOR

    secret, made = read_store(
        env_file, lambda store: _tokens(store).create(OPERATOR, name, scopes, repositories, days)
    )
    print(f"Created {made.summary}. It cannot be shown again.", file=sys.stderr)
    print(secret)


@token.command(name="list")
def list_tokens(*, env_file: EnvFile = None) -> None:
    """List everybody's tokens."""
    from bot.web.access.viewer import OPERATOR

    tokens = read_store(env_file, lambda store: _tokens(store).listed(OPERATOR))
    if not tokens:
        print("No tokens yet. `pipeline-worker token create NAME` makes one.")
        return
    rows = [("ID", "NAME", "MAKER", "CREATED (UTC)", "UNTIL", "REPOSITORIES", "SCOPES")] + [
        (
            one.id,
            one.name,
            one.by,
            utc(one.created),
            one.until,
            ",".join(one.repositories) or "all",
            ",".join(one.scopes),
        )
        for one in tokens
    ]
    print_table(rows)


@token.command
def revoke(name: Annotated[str, Parameter(help="Its name or id.")], *, env_file: EnvFile = None) -> None:
    """Stop a token from working, at once."""
    from bot.web.access.viewer import OPERATOR

    gone = read_store(env_file, lambda store: _tokens(store).revoke(OPERATOR, name))
    print(f"Revoked {gone.name!r}.")


@token.command
def link(
    *,
    port: Annotated[
        Port, Parameter(help="The port of a `web` that has no public address.", show_default=False)
    ] = 0,
    env_file: EnvFile = None,
) -> None:
    """Print a link that opens the dashboard as the operator. It works once, within an hour."""
    from bot.web.access.sessions import LISTENING, operator_link
    from pipeline_worker.settings.load import load_settings

    public = load_settings(env_file).public_url.rstrip("/")

    async def show(store: "Storage") -> None:
        serving = None if port else await store.shelf.get(LISTENING)
        local = serving.decode() if serving else f"http://{DEFAULT_HOST}:{port or DEFAULT_PORT}"
        print(await operator_link(store.shelf, public or local))
        if public not in ("", local) and (serving or port):
            print(f"If {public} does not reach the service yet, put {local} in its place.", file=sys.stderr)

    read_store(env_file, show)
