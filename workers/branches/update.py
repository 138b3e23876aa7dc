"""Brings the target branch into a change, with an edit-only agent for conflicts."""

import asyncio
import re

from pydantic import BaseModel, Field

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.model import Value
from pipeline_worker.text.markdown import code, listed
from pipeline_worker.text.wording import paragraphs
from workers.branches import messages
from workers.context import Context
from workers.steps.agent import take_turn
from workers.steps.drafts import last_words, make_draft
from workers.steps.guard import objection_to_draft
from workers.steps.messages import UNSIGNED_MERGE
from workers.steps.push import Pushed, must_sign, why_not_push
from workers.steps.sections import describe_change, prompt_file, section
from workers.values import Draft

CONFLICT_MARKER = re.compile(rb"^(?:<{7,}|>{7,})(?: |\r?$)", re.MULTILINE)


class Resolution(BaseModel):
    explanation: str = Field("", description="One to three sentences: how you reconciled the two sides.")


class Resolved(Value):
    files: tuple[str, ...]
    explanation: str


async def _marked(context: Context, tree: str, paths: tuple[str, ...]) -> list[str]:
    contents = await (await context.code.clone()).read_many(tree, paths)
    return [path for path, content in contents.items() if CONFLICT_MARKER.search(content)]


async def merge_into_draft(
    context: Context, other: str, subject: str
) -> tuple[Draft, tuple[str, ...], list[str]]:
    """The merge, the files in conflict, and those of them with no markers for an agent to work from."""
    merged = await (await context.code.clone()).merge(context.head, other)
    unmarked = sorted(set(merged.conflicts) - set(await _marked(context, merged.tree, merged.conflicts)))
    draft = await make_draft(context, merged.tree, subject, merges=other, against=merged.tree)
    return draft, merged.conflicts, unmarked


@action("merge-target", "conflicts", "clean", "current", "impossible", slow=True)
async def merge_target(context: Context, arguments: Arguments) -> Done:
    """Makes a commit that merges the target branch into the change."""
    target, fetching = context.change.target, context.code.fetch()
    barrier, signed = await asyncio.gather(why_not_push(context), must_sign(context))
    if barrier:
        return Done("impossible", messages.cannot_update(barrier))
    fetched = await fetching
    if await context.code.base() == fetched.target:
        return Done("current", messages.up_to_date(target))
    if signed:
        return Done("impossible", messages.cannot_update(UNSIGNED_MERGE))
    subject = f"Merge {target} into {context.change.branch}"
    draft, conflicts, unmarked = await merge_into_draft(context, fetched.target, subject)
    if unmarked:
        return Done("impossible", messages.needs_person(target, unmarked))
    if conflicts:
        return Done("conflicts", draft, note=f"Merging {code(target)} conflicts in {listed(conflicts)}.")
    return Done("clean", draft)


@action("resolve-conflicts", "resolved", "unresolved", slow=True)
async def resolve_conflicts(context: Context, arguments: Arguments) -> Done:
    """Has an agent resolve the conflicts that `merge-target` left."""
    clone, earlier = await context.code.clone(), context.need(Draft)
    merged = await clone.merge(context.head, earlier.merges)
    marked = await _marked(context, earlier.tree, merged.conflicts)
    prompt = paragraphs(
        section("Files in conflict", "\n".join(marked)), describe_change(context), objection_to_draft(context)
    )
    instructions = prompt_file("workers.branches", "resolve")
    result = await take_turn(context, "fix", "edit", Resolution, instructions=instructions, prompt=prompt)
    explanation = result.answer.explanation if result.answer else last_words(result.text)
    tree = await clone.restrict(
        merged.tree, await (await context.code.checkout()).snapshot(), merged.conflicts
    )
    draft = await make_draft(
        context, tree, earlier.summary, explanation, merges=earlier.merges, against=merged.tree
    )
    if left := await _marked(context, tree, merged.conflicts):
        return Done(
            "unresolved", draft, messages.unresolved(left, explanation), note="Conflict markers remain."
        )
    return Done("resolved", draft, Resolved(merged.conflicts, explanation), note="Resolved the conflicts.")


@action("say-updated")
async def say_updated(context: Context, arguments: Arguments) -> Done:
    """Says that the target was merged in, and which conflicts were resolved."""
    resolved, pushed = context.latest(Resolved) or Resolved((), ""), context.need(Pushed)
    status = messages.updated(context.change.target, pushed, resolved.files, resolved.explanation)
    return Done("done", status)
