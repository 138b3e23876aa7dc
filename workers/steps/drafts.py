"""Turns changed files into a commit that is saved with the run, so that any worker can push it later."""

import asyncio
import textwrap

from pipeline_worker.text.outgoing import plain
from pipeline_worker.text.secrets import redact
from workers.context import Context
from workers.values import Draft

MAX_SUMMARY = 66
GUARD_CONTEXT = 25
MAX_PROSE_CHARS = 900


def last_words(text: str) -> str:
    """The explanation of an agent that gave only prose, whose conclusion comes at the end."""
    text = redact(text).strip()
    if len(text) <= MAX_PROSE_CHARS:
        return text
    tail = text[-MAX_PROSE_CHARS:]
    whole_lines = tail.partition("\n")[2].strip()
    return f"… {whole_lines or tail}"


async def draft_from_checkout(
    context: Context, summary: str, details: str = "", *, on_top: bool = False
) -> Draft:
    """Whatever an agent has just left in the checkout."""
    tree = await (await context.code.checkout()).snapshot()
    draft = await make_draft(context, tree, summary, details, on_top=on_top)
    context.code.showing = draft.commit or context.head
    return draft


async def make_draft(
    context: Context,
    tree: str,
    summary: str,
    details: str = "",
    *,
    merges: str = "",
    against: str = "",
    on_top: bool = False,
) -> Draft:
    """One commit that takes the draft's place or, `on_top`, follows it. The patch is always all of our work.

    For a merge, `against` is what git made of it, so that the patch holds only our own part.
    `on_top`, the summary is the commit's whole subject, and the same files give the draft back.
    """
    below = context.draft if on_top else None
    if below and below.tree == tree:
        return below
    clone, head, records = await context.code.clone(), context.head, context.services.records
    old = against or head
    patch, wide, changed = await asyncio.gather(
        clone.patch(old, tree), clone.patch(old, tree, context=GUARD_CONTEXT), clone.diff(old, tree)
    )
    if not changed and not merges:
        return Draft(head)
    identity = await context.forge.identity()
    summary = textwrap.shorten(plain(summary, context.services.secrets()), MAX_SUMMARY, placeholder="…")
    message = _message(
        context, summary, details, f"{identity.name} <{identity.email}>", plainly=bool(merges) or on_top
    )
    parents = [head, merges] if merges else [head]
    commit = await clone.commit(tree, [below.commit] if below else parents, message, identity)
    blobs = (await clone.bundle(commit, parents), patch, wide)
    bundle, digest, in_context = await asyncio.gather(*map(records.put_blob, blobs))
    files = tuple(file.path for file in changed)
    return Draft(head, commit, tree, bundle, digest, files, summary, message, in_context, merges)


def _message(context: Context, summary: str, details: str, signature: str, *, plainly: bool) -> str:
    style = context.config.commit
    subject = summary if plainly else style.message.replace("{summary}", summary)
    body = "\n".join(textwrap.fill(line, 72) for line in details[:2000].splitlines())
    trailers = [*style.trailers, f"Signed-off-by: {signature}"] if style.sign_off else style.trailers
    parts = [subject, plain(body, context.services.secrets()), "\n".join(trailers)]
    return "\n\n".join(part.strip() for part in parts if part.strip()) + "\n"
