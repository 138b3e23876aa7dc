"""Which threads a `fix` command is about, and which of their words an agent that writes may read."""

import asyncio

from msgspec.structs import replace

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.forge.markers import is_ours
from pipeline_worker.model import Thread, User, Value
from pipeline_worker.standing import Status
from pipeline_worker.text.wording import counted
from workers.context import Context
from workers.local.values import is_local
from workers.routing.commands import names_of, preamble
from workers.steps.threads import answer_key, is_finding, our_keys, substance, thread_holding, trusted_part
from workers.values import Request

MAX_THREADS = 50


class Tasks(Value):
    threads: tuple[Thread, ...]
    in_thread: bool = False
    """The command was given inside the one thread, so its answer is that thread's."""
    left_out: str = ""
    preamble: str = ""
    """What the maintainer wrote before the command, unless the thread shows it."""


class DealtWith(Value):
    """The lane's note of the `answer_key` of threads that have had a verdict. Not all get a reply with it."""

    keys: tuple[str, ...] = ()


@action("collect-threads", "found", "nothing")
async def collect_threads(context: Context, arguments: Arguments) -> Done:
    """Gathers the review threads and instructions that a `fix` is to act on."""
    request, us = context.need(Request), (await context.forge.identity()).user
    context.code.fetch()
    threads = await context.forge.threads(context.change.number)
    here = request.comment and thread_holding(threads, request.comment)
    if here and (here.path or _has_their_words(substance(here, us), us)):
        tasks = await _one_thread(context, substance(here, us), us)
    else:
        tasks = await _open_threads(context, threads, us, include_own="--include-own" in request.flags)
    if here and request.comment and not here.path:
        asking = next(comment for comment in here.comments if comment.ref.id == request.comment.id)
        tasks = replace(tasks, preamble=preamble(asking.body, names_of(us)))
    count = sum(bool(thread.comments) for thread in tasks.threads)
    if count or request.text or tasks.preamble:
        return Done("found", tasks, note=f"Taking up {counted(count, 'thread')}." * bool(count))
    advice = "Tell me what to change after `fix`, or say `fix ci` for a red pipeline."
    advice *= not is_local(context)
    return Done(
        "nothing",
        Status(f"**I see no open comment to act on.** {tasks.left_out} {advice}".replace("  ", " ").strip()),
        note=f"Found no open comment to act on. {tasks.left_out}".strip(),
    )


def _has_their_words(thread: Thread, us: User) -> bool:
    """A command on its own has none, nor has a GitLab thread of only commands and our own comments."""
    return not all(is_ours(comment, us) for comment in thread.comments)


async def _one_thread(context: Context, thread: Thread, us: User) -> Tasks:
    trusted = await trusted_part(context, thread, us)
    withheld = [c for c in thread.comments if c not in trusted.comments and not is_ours(c, us)]
    return Tasks((trusted,), True, _untrusted(len(withheld), "comment"))


async def _open_threads(context: Context, threads: list[Thread], us: User, *, include_own: bool) -> Tasks:
    answered = our_keys(threads, us)
    answered.update((context.note(DealtWith) or DealtWith()).keys)
    unresolved = [substance(thread, us) for thread in threads if not thread.resolved]
    candidates = [t for t in unresolved if _has_their_words(t, us) or _is_own(t, us)]
    parts = await asyncio.gather(*(trusted_part(context, thread, us) for thread in candidates))
    trusted = [thread for thread in parts if thread.comments]
    new = [thread for thread in trusted if answer_key(thread, us) not in answered]
    # People's threads come first, so that the cap falls on our own.
    waiting = [thread for thread in new if not _is_own(thread, us)]
    waiting += [thread for thread in new if include_own and _is_own(thread, us)]
    done, own = len(trusted) - len(new), len(new) - len(waiting)
    notes = [
        _untrusted(len(parts) - len(trusted), "thread"),
        f"I have dealt with {counted(done, 'open thread')} already; `fix` inside one takes it up again."
        * bool(done and not waiting),
        f"`fix --include-own` takes my {counted(own, 'open finding')} too." * bool(own),
        f"I took the first {MAX_THREADS} threads; say `fix` again for the rest."
        * (len(waiting) > MAX_THREADS),
    ]
    return Tasks(tuple(waiting[:MAX_THREADS]), False, " ".join(filter(None, notes)))


def _is_own(thread: Thread, us: User) -> bool:
    return any(is_finding(comment, us) for comment in thread.comments)


def _untrusted(count: int, noun: str) -> str:
    return (
        f"I left out {counted(count, noun)} from accounts with no write access and not in `trusted_bots`."
        * bool(count)
    )
