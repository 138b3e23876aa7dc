"""Judges other people's open threads: confirms them, corrects them, or leaves them be.

Words from an account without write access get a turn of their own. There they can sway the verdict on that
account's own threads, and on nobody else's.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace
from pydantic import BaseModel, Field

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.forge.markers import is_ours
from pipeline_worker.model import Thread, User
from pipeline_worker.settings.review import Severity
from pipeline_worker.text.secrets import redact
from pipeline_worker.text.wording import counted, cut_middle, paragraphs
from workers.context import Context
from workers.review.findings import MAX_BODY, digest, our_threads
from workers.review.order import require_first_look
from workers.review.packing import Room, pack
from workers.review.selection import Selection
from workers.review.turns import Question, get_prompt, put_prompt
from workers.review.values import Discussion, Judgement, Plan, Point
from workers.steps.threads import substance, thread_section, trusted_part

MAX_THREADS = 300
THREADS_PER_TURN = 50
MAX_OUTSIDERS = 6
MAX_DIFF_CHARS = 40_000
TRUSTED = -1
"""In place of an account's id."""


class ThreadVerdict(BaseModel):
    thread: int = Field(description="The thread's number.")
    verdict: Literal["confirm", "correct", "none"]
    severity: Severity | None = Field(None, description="For `confirm`.")
    reply: str = Field("", description="One to three sentences.")


class ThreadVerdicts(BaseModel):
    threads: list[ThreadVerdict]


JUDGE = Question("threads", ThreadVerdicts)


class View(NamedTuple):
    """The comments of one thread that one turn may see."""

    digest: str
    thread: Thread
    partial: bool = False


def open_threads(threads: Sequence[Thread], us: User) -> dict[str, Thread]:
    """Other people's open threads, with only their words, by digest."""
    ours = {thread.id for thread in our_threads(threads, us).values()}
    found = {}
    for thread in threads:
        if not thread.resolved and thread.id not in ours:
            said = tuple(c for c in substance(thread, us).comments if not is_ours(c, us))
            if said:
                found[digest([(c.ref.place, c.ref.id, c.body) for c in said])] = replace(
                    thread, comments=said
                )
    return found


async def plan_discussions(
    context: Context, threads: Sequence[Thread], judged: Iterable[Point], *, code_changed: bool
) -> tuple[tuple[Point, ...], list[Discussion]]:
    """Every open thread, and the turns for those that have no verdict yet."""
    us = (await context.forge.identity()).user
    theirs = open_threads(threads, us)
    # New code may have mended what we confirmed.
    settled = {point.digest: point for point in judged if not (code_changed and point.verdict == "confirm")}
    points = tuple(
        settled.get(key) or Point(key, thread.comments[0].ref, thread.comments[0].url)
        for key, thread in theirs.items()
    )
    waiting = [View(key, thread) for key, thread in theirs.items() if key not in settled][:MAX_THREADS]
    discussions: list[Discussion] = []
    for views in await _by_speaker(context, waiting):
        room = await JUDGE.room(context, [view.thread.path for view in views if view.thread.path])
        for batch in _batches(views, us, room):
            discussions.append(await _discussion(context, len(discussions), batch, us, room))
    return points, discussions


async def _by_speaker(context: Context, whole: Sequence[View]) -> Iterable[list[View]]:
    us = (await context.forge.identity()).user
    groups: defaultdict[int, list[View]] = defaultdict(list)
    parts = await asyncio.gather(*(trusted_part(context, view.thread, us) for view in whole))
    for (key, thread, _), trusted in zip(whole, parts, strict=True):
        first = thread.comments[0]
        if first in trusted.comments:
            groups[TRUSTED].append(View(key, trusted))
        elif len({*groups, first.author.id} - {TRUSTED}) <= MAX_OUTSIDERS:
            said = [c for c in thread.comments if c.author.id == first.author.id or c in trusted.comments]
            groups[first.author.id].append(View(key, replace(thread, comments=tuple(said))))
            if trusted.comments:  # or whoever began the thread could talk a maintainer's reply away
                groups[TRUSTED].append(View(key, trusted, partial=True))
    return groups.values()


def _shown(number: int, view: View, us: User, room: int) -> str:
    return cut_middle(thread_section(f"Thread {number}", view.thread, us), room // 2)


def _batches(views: Sequence[View], us: User, room: int) -> Iterator[list[View]]:
    batch: list[View] = []
    used = 0
    for view in views:
        size = len(_shown(THREADS_PER_TURN, view, us, room)) + len("\n\n")
        if used + size > room or len(batch) == THREADS_PER_TURN:
            yield batch
            batch, used = [], 0
        batch.append(view)
        used += size
    yield batch


async def _discussion(
    context: Context, number: int, views: Sequence[View], us: User, room: int
) -> Discussion:
    said = paragraphs(*(_shown(index, view, us, room) for index, view in enumerate(views, 1)))
    paths, selection = tuple(view.thread.path for view in views), Selection(context.config)
    files = [file for file in await context.code.diff() if not selection.why_left_out(file)]
    # As much of the diff as fits, for a start: the agent can open whatever else a thread is about.
    near = sorted(
        (file for file in files if file.path in paths or "" in paths), key=lambda f: f.path not in paths
    )
    spare = min(room - len(said), MAX_DIFF_CHARS)
    packs, _ = await asyncio.to_thread(pack, near, Room(spare, len(near), spare))
    prompt = await put_prompt(context, paragraphs(said, *(packs[0].sections if packs else ())))
    partial = tuple(view.digest for view in views if view.partial)
    return Discussion(number, prompt, tuple(view.digest for view in views), paths, partial)


@action("judge-threads", slow=True)
async def judge_threads(context: Context, arguments: Arguments) -> Done:
    """One turn on a `Discussion`: other people's open threads."""
    discussion, selection = context.need(Discussion), Selection(context.config)
    require_first_look(context, taken=any(one.number == discussion.number for one in context.all(Judgement)))
    prompt = await get_prompt(context, discussion.prompt)
    answer = await JUDGE.ask(context, prompt, [path for path in discussion.paths if path])
    if isinstance(answer, str):
        return Done(
            "done", Judgement(discussion.number, problem=answer), note=f"A review turn failed: {answer}"
        )
    given = {one.thread: one for one in answer.threads}
    points = {point.digest: point for point in context.need(Plan).points}
    judged = []
    for number, (key, path) in enumerate(zip(discussion.digests, discussion.paths, strict=True), 1):
        if one := given.get(number):
            trivial = one.verdict == "confirm" and one.severity and not selection.admits(path, one.severity)
            quiet = (
                trivial or one.verdict == "none" or (one.verdict == "correct" and key in discussion.partial)
            )
            spoken = replace(
                points[key], verdict=one.verdict, reply=redact(one.reply.strip())[: MAX_BODY + 1]
            )
            judged.append(replace(points[key], verdict="none") if quiet else spoken)
    note = f"Judged {counted(len(judged), 'thread')}."
    return Done("done", Judgement(discussion.number, tuple(judged)), note=note)
