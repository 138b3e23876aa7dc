"""A change's conversation, as agents are shown it."""

import asyncio
from collections.abc import Iterable

from msgspec.structs import replace

from pipeline_worker.forge.markers import is_ours, key_of
from pipeline_worker.model import Comment, CommentRef, Thread, User
from pipeline_worker.text.markdown import code, link
from workers.context import Context
from workers.local.values import is_local
from workers.routing.commands import names_of, parse_command, preamble
from workers.steps.sections import section
from workers.trust import is_writer

SCANNERS = {"sonar": "SonarQube", "checkmarx": "Checkmarx", "coderabbit": "CodeRabbit"}
MAX_COMMENT_CHARS = 4000
MAX_COMMENTS = 20
MAX_QUOTED = 200
FINDING_PREFIX = "finding:"


def is_finding(comment: Comment, us: User) -> bool:
    return is_ours(comment, us) and key_of(comment).startswith(FINDING_PREFIX)


def our_keys(threads: Iterable[Thread], us: User) -> set[str]:
    """Of all that we have said in these threads."""
    return {key_of(comment) for thread in threads for comment in thread.comments if is_ours(comment, us)}


def thread_holding(threads: Iterable[Thread], ref: CommentRef) -> Thread | None:
    return next((thread for thread in threads if thread.holds(ref)), None)


def public(thread: Thread) -> Thread:
    """Without internal notes, whose text must not reach a public answer."""
    return replace(thread, comments=tuple(comment for comment in thread.comments if not comment.internal))


def substance(thread: Thread, us: User) -> Thread:
    """The public comments, less commands to us. On a line, the words before a command still make a point."""
    names, kept = names_of(us), []
    for comment in public(thread).comments:
        if is_ours(comment, us) or not parse_command(comment.body, names):
            kept.append(comment)
        elif thread.path and (point := preamble(comment.body, names)):
            kept.append(replace(comment, body=point))
    return replace(thread, comments=tuple(kept))


def in_answer_to(thread: Thread, text: str) -> str:
    """Where the forge has no replies, the answer has to show what it answers."""
    first = thread.comments[0]
    words = " ".join(first.body.split())
    quoted = f"> {link('Comment', first.url)}: {code(words[:MAX_QUOTED] + '…' * (len(words) > MAX_QUOTED))}"
    return text if thread.threaded else f"{quoted}\n\n{text}"


def scanner_of(comment: Comment) -> str:
    """A label for the agent, and no grounds for trust: on GitLab scanners post from any account."""
    clues = f"{comment.author.login} {comment.body[:300]}".casefold()
    return next((name for clue, name in SCANNERS.items() if clue in clues), "")


def thread_section(label: str, thread: Thread, us: User) -> str:
    def said(comment: Comment) -> str:
        scanner = scanner_of(comment)
        who = (
            "you, earlier"
            if is_ours(comment, us)
            else comment.author.login + f" (scanner: {scanner})" * bool(scanner)
        )
        return f"{who}:\n{comment.body[:MAX_COMMENT_CHARS]}"

    where = (
        f"On {thread.path}, line {thread.line}" if thread.line else f"On {thread.path or 'the whole change'}"
    )
    comments = [*thread.comments[:1], *thread.comments[1:][1 - MAX_COMMENTS :]]
    return section(
        label, "\n\n".join([where + " (the code has changed since)" * thread.outdated, *map(said, comments)])
    )


def answer_key(thread: Thread, us: User) -> str:
    """It changes when somebody adds to the thread, which makes the thread a task again."""
    last = [thread.comments[0], *(comment for comment in thread.comments if not is_ours(comment, us))][-1]
    return f"fixed:{last.ref.place}-{last.ref.id}"


async def trusted_part(context: Context, thread: Thread, us: User) -> Thread:
    """The comments that an agent which writes may read."""
    trusted = await asyncio.gather(*(_is_trusted(context, comment, us) for comment in thread.comments))
    return replace(
        thread, comments=tuple(c for c, keep in zip(thread.comments, trusted, strict=True) if keep)
    )


async def _is_trusted(context: Context, comment: Comment, us: User) -> bool:
    author = comment.author
    if is_ours(comment, us):
        # Our answers to outsiders' threads may quote them, so only findings count.
        return is_finding(comment, us)
    # The whole login: on GitHub a person may hold an App's name without its `[bot]`.
    if author.login.casefold() in {
        login.casefold().removeprefix("@") for login in context.config.trusted_bots
    }:
        return True
    if is_local(context) and await context.once(
        ("installed", author.id), lambda: _is_installed(context, author)
    ):
        return True
    return await context.once(("writer", author.id), lambda: is_writer(context.forge, author))


async def _is_installed(context: Context, author: User) -> bool:
    """A bot that somebody has let in, as an App or as a member. The command line needs no list of those."""
    forge = context.forge
    return await forge.is_bot(author) and (author.login.endswith("[bot]") or await forge.can_write(author))
