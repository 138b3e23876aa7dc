"""Which threads a `fix` command is about, and which of their words an agent that writes may read."""

import asyncio

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.forge.writes import key_of, said_in
from pipeline_worker.model import Thread, User, Value
from workers.context import Context
from workers.steps.report import counted
from workers.steps.threads import answer_key, is_ours, substance, thread_holding, trusted_part
from workers.values import Request, Status

MAX_THREADS = 50


class Tasks(Value):
    threads: tuple[Thread, ...]
    in_thread: bool = False
    """The command was given inside the one thread, so its answer is that thread's."""
    left_out: str = ""


@action("collect-threads", "found", "nothing")
async def collect_threads(context: Context, arguments: Arguments) -> Done:
    request, us = context.need(Request), (await context.forge.identity()).user
    context.code.fetch()
    threads = await context.forge.threads(context.change.number)
    here = request.comment and thread_holding(threads, request.comment)
    if here and (here.path or not _is_only_our_report(here, us)):
        tasks = await _one_thread(context, substance(here, us), us)
        found = bool(tasks.threads[0].comments)
    else:
        tasks = await _open_threads(context, threads, us, include_own="--include-own" in request.flags)
        found = bool(tasks.threads)
    if found or request.text:
        return Done("found", tasks, note=f"Taking up {counted(len(tasks.threads), 'thread')}.")
    advice = "Tell me what to change after `fix`, or say `fix ci` for a red pipeline."
    return Done(
        "nothing",
        Status(f"**I see no open comment to act on.** {tasks.left_out} {advice}".replace("  ", " ")),
    )


def _is_only_our_report(thread: Thread, us: User) -> bool:
    """GitLab makes a thread of a top-level command as soon as we answer it."""
    return all(is_ours(comment, us) for comment in substance(thread, us).comments)


async def _one_thread(context: Context, thread: Thread, us: User) -> Tasks:
    trusted = await trusted_part(context, thread, us)
    withheld = len(thread.comments) - len(trusted.comments)
    return Tasks((trusted,), True, _untrusted(withheld, "comment"))


async def _open_threads(context: Context, threads: list[Thread], us: User, *, include_own: bool) -> Tasks:
    answered = {key_of(comment) for comment in said_in(threads) if is_ours(comment, us)}
    candidates = [
        thread for thread in (substance(t, us) for t in threads if not t.resolved) if thread.comments
    ]
    own = [thread for thread in candidates if is_ours(thread.comments[0], us) and thread.path]
    theirs = [thread for thread in candidates if not is_ours(thread.comments[0], us)]
    parts = await asyncio.gather(
        *(trusted_part(context, thread, us) for thread in theirs + own * include_own)
    )
    trusted = [thread for thread in parts if any(include_own or not is_ours(c, us) for c in thread.comments)]
    waiting = [thread for thread in trusted if answer_key(thread, us) not in answered]
    notes = [
        _untrusted(len(parts) - len(trusted), "thread"),
        f"`fix --include-own` takes my {counted(len(own), 'open finding')} too."
        * bool(own and not include_own),
        f"I took the first {MAX_THREADS} threads; say `fix` again for the rest."
        * (len(waiting) > MAX_THREADS),
    ]
    return Tasks(tuple(waiting[:MAX_THREADS]), False, " ".join(filter(None, notes)))


def _untrusted(count: int, noun: str) -> str:
    return (
        f"I left out {counted(count, noun)} from accounts with no write access and not in `trusted_bots`."
        * bool(count)
    )
