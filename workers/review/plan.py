"""Decides what a review has to read, and shares that out among turns."""

import asyncio
from collections.abc import Collection, Sequence

from pipeline_worker.agents.prompts import cut_middle, paragraphs
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.git.diff import FileDiff
from pipeline_worker.model import Issue
from pipeline_worker.text.markdown import code
from pipeline_worker.text.secrets import redact
from workers.context import Context
from workers.review.background import earlier_sections, issue_section, linked_issue
from workers.review.discussions import plan_discussions
from workers.review.findings import Finding, as_they_stand, our_threads
from workers.review.packing import Pack, Room, pack
from workers.review.reading import FIND
from workers.review.rounds import changes_since, settings_digest, still_to_read
from workers.review.selection import Selection
from workers.review.steering import steers
from workers.review.turns import put_prompt
from workers.review.values import Plan, Portion, Reviewed
from workers.steps.agent import describe_change, instructions_section

BACKGROUND_SHARE = 8
"""Each piece of background may take this fraction of a turn."""


@action("plan-review", slow=True)
async def plan_review(context: Context, arguments: Arguments) -> Done:
    selection, before = Selection(context.config), context.note(Reviewed) or Reviewed()
    files, threads, issue, identity = await asyncio.gather(
        context.code.diff(),
        context.once("threads", lambda: context.forge.threads(context.change.number)),
        context.once("issue", lambda: linked_issue(context)),
        context.forge.identity(),
    )
    covered, settings = before.covered, settings_digest(context.config)
    since = await changes_since(context, covered) if covered else None
    renamed = {file.old_path: file.path for file in since or ()}
    earlier = as_they_stand(before.findings, our_threads(threads, identity.user), renamed)
    # A maintainer's instructions ask for a fresh look.
    if not covered or since is None or covered.settings != settings or instructed(context):
        covered, since = None, []
    left_out = {file.path: reason for file in files if (reason := selection.why_left_out(file))}
    to_read = list(still_to_read(files, since, covered.paths if covered else (), selection))
    portions, unread = await _portions(context, to_read, issue, earlier, covered.head if covered else "")
    points, discussions = await plan_discussions(context, threads, before.points, code_changed=bool(portions))
    readable = [file for file in files if file.path not in left_out and file.path not in unread]
    masked, steering = await asyncio.to_thread(_suspect, readable, context.services.secrets())
    plan = Plan(
        base=await context.code.base(),
        target=context.change.target,
        settings=settings,
        paths=tuple(file.path for file in files),
        left_out=left_out,
        unread=unread,
        masked=masked,
        steering=(*_steering_prose(context, issue), *map(code, steering)),
        since=covered.head if covered else "",
        earlier=earlier,
        points=points,
    )
    note = f"Reviewing {len(to_read) - len(unread)} of {len(files)} file(s), in {len(portions)} turn(s)."
    return Done("done", plan, *portions, *discussions, note=note)


def instructed(context: Context) -> bool:
    return bool(context.request and context.request.text)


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
    files_per_turn = context.services.agents.settings_for("review").files_per_turn
    limits = Room(room - len(background) - memory, files_per_turn, context.config.review.max_chars)
    packs, unread = await asyncio.to_thread(pack, files, limits)

    async def portion(index: int, own: Pack) -> Portion:
        mine = [finding for finding in known if _home_of(finding, packs) == index]
        recheck = [one for one in mine if one.state == "open" and not one.raised_at(context.head)]
        others = [one for one in known if one.path in own.paths and one not in recheck]
        remembered = cut_middle(paragraphs(*earlier_sections(recheck, others)), memory)
        prompt = await put_prompt(context, paragraphs(background, remembered, *own.sections))
        return Portion(index, prompt, tuple(own.paths), tuple(finding.key for finding in recheck))

    return [await portion(index, own) for index, own in enumerate(packs)], unread


def _home_of(finding: Finding, packs: Sequence[Pack]) -> int:
    """The turn that rechecks it. If its file has not changed, an edit elsewhere may have fixed it."""
    return next((index for index, each in enumerate(packs) if finding.path in each.paths), 0)


def _suspect(files: Sequence[FileDiff], secrets: Collection[str]) -> tuple[tuple[str, ...], list[str]]:
    """The files whose new lines will be partly blanked out, and those whose new lines try to steer."""
    added = {
        file.path: "\n".join([file.path, *(row[1:] for row in file.hunks.split("\n") if row[:1] == "+")])
        for file in files
    }
    # Nearly every change has neither, and one scan of it all costs far less than one for each file.
    whole = "\n".join(added.values())
    masked = (
        [p for p, text in added.items() if redact(text, secrets) != text]
        if redact(whole, secrets) != whole
        else []
    )
    return tuple(masked), [path for path, text in added.items() if steers(text)] if steers(whole) else []


def _steering_prose(context: Context, issue: Issue | None) -> list[str]:
    texts = {"the description": describe_change(context), "the linked issue": issue_section(issue)}
    return [name for name, text in texts.items() if steers(text)]
