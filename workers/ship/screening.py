"""Asks before a secret is published. The guard is for agents' patches; the user's own get only this."""

from collections.abc import Collection, Iterator

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.git.diff import FileDiff
from pipeline_worker.settings.patterns import touches
from pipeline_worker.standing import Status
from pipeline_worker.text.markdown import bullets, code
from pipeline_worker.text.secrets import KNOWN, locate_secrets
from workers.context import Context
from workers.ship.home import Home, home_of
from workers.ship.values import OwnWork, SecretsAllowed
from workers.steps.gate import ask

SECRET_FILES = (
    *(".env", ".env.*", "!.env*.example", "!.env*.sample", "!.env*.template", "!.env*.dist", "!.env/"),
    *(
        "id_rsa",
        "id_dsa",
        "id_ecdsa",
        "id_ed25519",
        "*.key",
        "*.p12",
        "*.pfx",
        "*.jks",
        "*.keystore",
        "*.kdbx",
    ),
    *(".netrc", ".pgpass", ".pypirc", ".git-credentials", ".htpasswd", "*.tfstate", "*.tfstate.backup"),
    *("credentials.json", "**/.aws/credentials", "**/.kube/config", "**/.docker/config.json"),
)
MAX_LISTED = 20


@action("screen-secrets", "clear", "failed")
async def screen_secrets(context: Context, arguments: Arguments) -> Done | Wait:
    """Waits for the user's word if their work holds something like a secret."""
    allowed = context.all(SecretsAllowed)
    if any(one.everything for one in allowed):
        return Done("clear")
    found = await suspects(await home_of(context), context.need(OwnWork), context.services.secrets())
    if not (new := [line for line in found if not any(line in one.findings for one in allowed)]):
        return Done("clear")
    text = (
        f"**This looks like a secret, so I have not published it:**\n\n{bullets(new, MAX_LISTED)}\n\n"
        "Take it out or add the file to .gitignore, and run again. "
        "If it is harmless, `pipeline-worker resume --allow-secrets` publishes it."
    )
    consent = ask(context, "publishing what looks like a secret", text)
    if isinstance(consent, Wait):
        return consent
    return Done("failed", Status(text)) if consent.denied else Done("clear", SecretsAllowed(tuple(new)))


async def suspects(home: Home, work: OwnWork, known: Collection[str]) -> list[str]:
    """Commit by commit, since a secret that a later one removes is published all the same."""
    history = await home.place.line("rev-list", "--no-merges", "--parents", f"{work.base}..{work.commit}")
    found = []
    for commit, *parents in map(str.split, history.splitlines()):
        where = f", in your commit {commit[:7]}" * (commit != work.commit)
        for file in await home.clone.diff(parents[0] if parents else work.base, commit):
            found += [f"{code(file.path)}: {reason}{where}" for reason in _reasons(file, known)]
    return list(dict.fromkeys(found))


def _reasons(file: FileDiff, known: Collection[str]) -> Iterator[str]:
    if file.status in ("added", "renamed") and touches(SECRET_FILES, [file.path]):
        yield "a file of this name usually holds secrets"
    lines = file.hunks.split("\n")
    added, removed = ("\n".join(line[1:] for line in lines if line.startswith(sign)) for sign in "+-")
    for start, end, kind in locate_secrets(added, known):
        if added[start:end] not in removed:
            yield "holds a token or key of yours" if kind == KNOWN else f"holds a secret ({kind})"
