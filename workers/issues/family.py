"""A split issue: opening its children, the order that they start in, and the parent's wait for them."""

import asyncio
from collections.abc import Iterable
from graphlib import TopologicalSorter

from msgspec.structs import replace

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.errors import Moot
from pipeline_worker.model import Value
from pipeline_worker.standing import Result, Title
from pipeline_worker.text.markdown import prose
from pipeline_worker.text.wording import counted, paragraphs
from workers.context import Context
from workers.issues.decomposing import Split
from workers.issues.display import set_stage, show_status
from workers.issues.messages import numbers
from workers.issues.reading import kept, material, note_of, number_of, relative, tell_relatives, waiting
from workers.issues.values import Child, IssueText, Origin, SplitInto, Stage
from workers.steps.holds import Hold, hold, this_visit
from workers.values import Request

MAX_BODY_CHARS = 20_000
MAX_TITLE_CHARS = 200


class Rejected(Value):
    numbers: tuple[int, ...]


@action("open-children", "opened", "pretended")
async def open_children(context: Context, arguments: Arguments) -> Done:
    """Opens one issue for each part of a split, and starts each."""
    parts, parent = dict(enumerate(context.need(Split).parts, 1)), number_of(context)
    order = TopologicalSorter({position: part.after for position, part in parts.items()}).static_order()
    children: dict[int, Child] = {}
    briefs: dict[Child, IssueText] = {}
    for position in order:
        part = parts[position]
        after = tuple(children[other].number for other in part.after)
        place = f"Part of #{parent}." + f" It waits for {numbers(after)} to merge." * bool(after)
        title = " ".join(part.title.split())[:MAX_TITLE_CHARS]
        body = paragraphs(prose(part.body, MAX_BODY_CHARS), place)
        issue = await context.writes.ensure_issue(f"child:{context.run.id}:{position}", title, body)
        children[position] = Child(issue.number, after)
        # What we wrote, and not what the forge holds: a retry may find an issue that has been edited.
        briefs[children[position]] = replace(IssueText.of(issue), title=title, description=body)
    if context.repository.shadow:
        return Done("pretended", note=f"Would open {counted(len(parts), 'issue')}.")
    background, _ = await material(context)
    # A child's parks notify whoever asked for the parent.
    asked = context.request
    for child, brief in briefs.items():
        request = [Request(f"child-{child.number}", "implement", asked.user)] if asked else []
        listed_as = Title(brief.title, asked.user.login if asked else "")
        origin = Origin(parent, child.after, background)
        await context.start("implement", relative(context, child.number), brief, origin, listed_as, *request)
    context.keep(SplitInto(tuple(briefs)))
    return Done("opened", note=f"Opened {numbers(child.number for child in briefs)}.")


async def _stages(context: Context, issues: Iterable[int]) -> dict[int, str]:
    async def stage_of(number: int) -> tuple[int, str]:
        stage = await note_of(context, relative(context, number), Stage)
        return number, stage.name if stage else ""

    return dict(await asyncio.gather(*map(stage_of, issues)))


@action("await-siblings")
async def await_siblings(context: Context, arguments: Arguments) -> Done | Wait:
    """Holds a child until those that it depends on have merged."""
    origin = context.note(Origin)
    if origin is None or not origin.after:
        return Done()
    parent = relative(context, origin.parent)
    # A person who asks for the child by itself starts a run that has no such input.
    if context.latest(Origin) and await _stages(context, [origin.parent]) == {origin.parent: "rejected"}:
        raise Moot(f"#{origin.parent}, which this is a part of, was closed.")
    family = await note_of(context, parent, SplitInto) or SplitInto(())
    stages = await _stages(context, (number for number in origin.after if number not in family.waived))
    if pending := [number for number, stage in stages.items() if stage != "done"]:
        await set_stage(context, "blocked")
        return waiting(context, f"Waiting for {numbers(pending)} to merge.")
    return Done()


@action("await-children")
async def await_children(context: Context, arguments: Arguments) -> Done | Wait:
    """Holds a parent until its children have ended, then closes it."""
    family = kept(context, SplitInto)
    await set_stage(context, "umbrella")
    stages = await _stages(
        context, (one.number for one in family.children if one.number not in family.waived)
    )
    rejected = [number for number, stage in stages.items() if stage == "rejected"]
    # Only those that the person who said `continue` was told of.
    told = {number for one in this_visit(context.run, Rejected) for number in one.numbers}
    if waived := [number for number in rejected if number in told]:
        family = replace(family, waived=(*family.waived, *waived))
        context.keep(family)
        await tell_relatives(context)
    if news := [number for number in rejected if number not in told]:
        context.run.record("rejected", [Rejected(tuple(news))], context.now())
        problem = (
            f"{numbers(news)} ended without merging. To have that part after all, first say "
            "`@pipeline-worker implement` there, reopening it if it is closed."
        )
        raise hold(context, Hold(problem, effect="go on, without any part that is still rejected"))
    if pending := [number for number, stage in stages.items() if stage not in ("done", "rejected")]:
        return waiting(context, f"Waiting for {numbers(pending)}.")
    merged = len(family.waived) < len(family.children)
    context.keep(replace(family, ended=True))
    await set_stage(context, "done" if merged else "rejected")
    await show_status(context, "Its parts have merged." if merged else "None of its parts was merged.")
    await context.save()  # or, after a crash, our own closing would pass for a person's rejection
    await context.forge.close_issue(number_of(context), completed=merged)
    return Done("done", Result("done" if merged else "rejected"), note="Every part has ended.")
