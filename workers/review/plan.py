"""Decides what a review has to read, and shares that out among turns."""

import asyncio
from collections.abc import Sequence

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.git.diff import FileDiff
from pipeline_worker.model import Issue
from pipeline_worker.text.markdown import code
from pipeline_worker.text.secrets import redact
from pipeline_worker.text.wording import counted, cut_middle, paragraphs
from workers.context import Context
from workers.review.background import earlier_sections, issue_section, linked_issue
from workers.review.discussions import plan_discussions
from workers.review.findings import Finding, as_they_stand, our_threads
from workers.review.hunks import visible
from workers.review.order import require_first_look
from workers.review.packing import Pack, Room, pack
from workers.review.reading import FIND
from workers.review.rounds import head_start, instructed, settings_digest
from workers.review.scope import Scope
from workers.review.selection import Selection
from workers.review.steering import steering_files, steers
from workers.review.turns import put_prompt
from workers.review.values import Plan, Portion, Reviewed
from workers.steps.sections import describe_change, instructions_section

BACKGROUND_SHARE = 8
"""Each piece of background may take this fraction of a turn."""


@action("plan-review", slow=True)
async def plan_review(context: Context, arguments: Arguments) -> Done:
    """Works out what a review of the change must read, as `Portion`s, and judge, as `Discussion`s."""
    require_first_look(context, taken=context.latest(Plan) is not None)
    selection, before = Selection(context.config), context.note(Reviewed) or Reviewed()
    files, start, threads, issue, identity = await asyncio.gather(
        context.code.diff(),
        context.once("head start", lambda: head_start(context, before.covered)),
        context.once("threads", lambda: context.forge.threads(context.change.number)),
        context.once("issue", lambda: linked_issue(context)),
        context.forge.identity(),
    )
    ours = our_threads(threads, identity.user)
    earlier = as_they_stand(before.findings, ours, start.renamed, context.change.author)
    scope = context.latest(Scope) or Scope()
    left_out = {file.path: reason for file in files if (reason := selection.why_left_out(file))}
    if scope.paths is not None:
        left_out |= dict.fromkeys(
            sorted({file.path for file in files} - set(scope.paths)), "not in this follow-up"
        )
    to_read = [file for file in start.still_to_read(files, selection) if file.path not in left_out]
    portions, unread = await _portions(context, to_read, issue, earlier, start.commit)
    judged = threads if scope.threads else []
    points, discussions = await plan_discussions(context, judged, before.points, code_changed=bool(portions))
    shown = [file for file in files if file.path not in left_out and file.path not in unread]
    masked = start.masked.union(*(portion.masked for portion in portions))
    plan = Plan(
        base=await context.code.base(),
        target=context.change.target,
        settings=settings_digest(context.config),
        paths=tuple(file.path for file in files),
        left_out=left_out,
        unread=unread,
        masked=tuple(file.path for file in files if file.path in masked),
        steering=await _steering(context, issue, shown),
        since=start.commit,
        earlier=earlier,
        points=points,
        head=context.head,
    )
    return Done("done", plan, *portions, *discussions, note=_outlook(portions, len(files)))


def _outlook(portions: Sequence[Portion], changed: int) -> str:
    if not portions:
        return "There is nothing new that I can read."
    count = len({path for portion in portions for path in portion.paths})
    files = f"{count:,} of " * (count < changed) + counted(max(count, changed), "file")
    return f"Reviewing {files}{f' in {len(portions)} turns' * (len(portions) > 1)}."


async def _portions(
    context: Context, files: Sequence[FileDiff], issue: Issue | None, earlier: Sequence[Finding], since: str
) -> tuple[list[Portion], dict[str, str]]:
    room = await FIND.room(context, [file.path for file in files])
    share = room // BACKGROUND_SHARE
    background = paragraphs(
        instructions_section(context),
        cut_middle(describe_change(context), share),
        cut_middle(issue_section(issue), share),
        f"You reviewed {since[:7]}. Files that you read then show only what has changed since." * bool(since),
    )
    known = [finding for finding in earlier if finding.state != "fixed"]
    memory = min(len(paragraphs(*earlier_sections(known, known))), 2 * share)
    most_files = context.services.agents.settings_for("review").files_per_turn or len(files)
    spare = max(room - len(background) - memory, 3 * share)
    packs, unread = await asyncio.to_thread(
        pack, files, Room(spare, most_files, context.config.review.max_chars)
    )
    homes = {path: index for index, each in enumerate(packs) for path in each.paths}
    unsettled = await _to_recheck(context, known)

    async def portion(index: int, own: Pack) -> Portion:
        # A finding whose file has not changed goes to the first turn: an edit elsewhere may have fixed it.
        recheck = [one for one in unsettled if homes.get(one.path, 0) == index]
        others = [one for one in known if one.path in own.paths and one not in recheck]
        remembered = cut_middle(paragraphs(*earlier_sections(recheck, others)), memory)
        whole = paragraphs(background, remembered, *own.sections)
        prompt = await asyncio.to_thread(redact, whole, context.services.secrets())
        masked = own.masked_in(prompt) if prompt != whole else ()
        keys = tuple(finding.key for finding in recheck)
        return Portion(index, await put_prompt(context, prompt), tuple(own.paths), keys, tuple(masked))

    return [await portion(index, own) for index, own in enumerate(packs)], unread


async def _to_recheck(context: Context, known: Sequence[Finding]) -> list[Finding]:
    """None under instructions from somebody whose work this is, which could have them all called fixed."""
    unsettled = [one for one in known if one.in_doubt and not one.raised_at(context.head)]
    if unsettled and context.request and instructed(context):
        interested = {context.change.author.id, *await context.forge.pushers(context.change)}
        if context.request.user.id in interested:
            return []
    return unsettled


async def _steering(context: Context, issue: Issue | None, files: Sequence[FileDiff]) -> tuple[str, ...]:
    texts = {"the description": describe_change(context), "the linked issue": issue_section(issue)}
    paths = await asyncio.to_thread(steering_files, files)
    return *(name for name, text in texts.items() if steers(text)), *(code(visible(path)) for path in paths)
