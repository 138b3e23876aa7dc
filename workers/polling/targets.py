"""The repositories to poll, as people write them."""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline_worker.errors import BadInput
from pipeline_worker.forge.forges import NAMES
from pipeline_worker.model import ForgeName
from pipeline_worker.settings import Settings

MAX_REPOSITORIES = 200
NO_REPOSITORIES = (
    "There is nothing to poll. Name the repositories, as in `pipeline-worker serve --poll owner/name`, "
    "or set PIPELINE_WORKER_POLL__REPOSITORIES."
)
NO_TOKEN = (
    "Polling needs a personal token. Set PIPELINE_WORKER_GITHUB__TOKEN or PIPELINE_WORKER_GITLAB__TOKEN."
)


class Target(NamedTuple):
    forge: ForgeName
    path: str


def targets_in(settings: Settings, configured: Sequence[ForgeName]) -> list[Target]:
    """With no list of its own, those that `repositories.include` names in full."""
    written = settings.poll.repositories or [one for one in settings.repositories.include if "*" not in one]
    if not written:
        raise BadInput(NO_REPOSITORIES)
    if not configured:
        raise BadInput(NO_TOKEN)
    targets = {
        (t.forge, t.path.casefold()): t for t in (_target(one, settings, configured) for one in written)
    }
    if len(targets) > MAX_REPOSITORIES:
        raise BadInput(f"At most {MAX_REPOSITORIES} repositories can be polled. Use webhooks for more.")
    return list(targets.values())


def _target(written: str, settings: Settings, configured: Sequence[ForgeName]) -> Target:
    text = written.strip().removesuffix("/").removesuffix(".git")
    for name in NAMES:
        web = (
            settings.of_forge(name)
            .url.replace("://api.", "://")
            .removesuffix("/api/v3")
            .removesuffix("/api/v4")
        )
        for prefix in (f"{name}:", f"{web}/"):
            if text.casefold().startswith(prefix.casefold()):
                if name not in configured:
                    raise BadInput(f"`{written}` needs a token. Set PIPELINE_WORKER_{name.upper()}__TOKEN.")
                return Target(name, _path(text[len(prefix) :], written))
    path = _path(text, written)
    if len(configured) > 1:
        raise BadInput(f"Both forges are set up, so write `{path}` as `github:{path}` or `gitlab:{path}`.")
    return Target(configured[0], path)


def _path(text: str, written: str) -> str:
    parts = text.strip("/").split("/")
    if len(parts) < 2 or not all(parts) or set(text) & set(":*?@ "):
        raise BadInput(
            f"`{written}` cannot be polled. Write it as owner/name, with no wildcard, or as its web address "
            "on the forge at PIPELINE_WORKER_GITHUB__URL or PIPELINE_WORKER_GITLAB__URL."
        )
    return "/".join(parts)
