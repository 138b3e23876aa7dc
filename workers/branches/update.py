"""Brings the target branch into a change, with an edit-only agent for conflicts."""

import re

from pydantic import BaseModel, Field

from pipeline_worker.agents.prompts import paragraphs
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.model import Value
from pipeline_worker.text.markdown import code, prose
from workers.context import Context
from workers.steps.agent import describe_change, prompt_file, section, take_turn
from workers.steps.drafts import make_draft
from workers.steps.guard import objection_to_draft
from workers.steps.push import Pushed, why_not_push
from workers.steps.report import listed
from workers.values import Draft, Status

CONFLICT_MARKER = re.compile(rb"^(?:<{7,}|>{7,})(?: |\r?$)", re.MULTILINE)


class Resolution(BaseModel):
    explanation: str = Field("", description="One to three sentences: how you reconciled the two sides.")


class Resolved(Value):
    files: tuple[str, ...]
    explanation: str


async def _marked(context: Context, tree: str, paths: tuple[str, ...]) -> list[str]:
    contents = await (await context.code.clone()).read_many(tree, paths)
    return [path for path, content in contents.items() if CONFLICT_MARKER.search(content)]


def _subject(context: Context) -> str:
    return f"Merge {context.change.target} into {context.change.branch}"


@action("merge-target", "conflicts", "clean", "current", "impossible", slow=True)
async def merge_target(context: Context, arguments: Arguments) -> Done:
    target, fetching = code(context.change.target), context.code.fetch()
    if barrier := await why_not_push(context):
        return Done("impossible", Status(f"**I cannot update this:** {barrier}."))
    fetched = await fetching
    if await context.code.base() == fetched.target:
        return Done("current", Status(f"This already has everything in {target}."))
    merged = await fetched.clone.merge(context.head, fetched.target)
    if unmarked := sorted(set(merged.conflicts) - set(await _marked(context, merged.tree, merged.conflicts))):
        why = f"{listed(unmarked)} is binary, or was renamed or deleted on one side"
        return Done(
            "impossible", Status(f"**Merging {target} needs a person:** {why}. I have pushed nothing.")
        )
    draft = await make_draft(
        context, merged.tree, _subject(context), merges=fetched.target, against=merged.tree
    )
    if merged.conflicts:
        return Done("conflicts", draft, note=f"Merging {target} conflicts in {listed(merged.conflicts)}.")
    return Done("clean", draft)


@action("resolve-conflicts", "resolved", "unresolved", slow=True)
async def resolve_conflicts(context: Context, arguments: Arguments) -> Done:
    clone, earlier = await context.code.clone(), context.need(Draft)
    merged = await clone.merge(context.head, earlier.merges)
    marked = await _marked(context, earlier.tree, merged.conflicts)
    prompt = paragraphs(
        section("Files in conflict", "\n".join(marked)), describe_change(context), objection_to_draft(context)
    )
    instructions = prompt_file("workers.branches", "resolve")
    result = await take_turn(context, "fix", "edit", Resolution, instructions=instructions, prompt=prompt)
    explanation = result.answer.explanation if result.answer else result.text[-1500:]
    tree = await clone.restrict(
        merged.tree, await (await context.code.checkout()).snapshot(), merged.conflicts
    )
    draft = await make_draft(
        context, tree, _subject(context), explanation, merges=earlier.merges, against=merged.tree
    )
    if left := await _marked(context, tree, merged.conflicts):
        headline = f"**I could not resolve the conflicts in {listed(left)}, and have pushed nothing.**"
        return Done(
            "unresolved",
            draft,
            Status(paragraphs(headline, prose(explanation))),
            note="Conflict markers remain.",
        )
    return Done("resolved", draft, Resolved(merged.conflicts, explanation), note="Resolved the conflicts.")


@action("say-updated")
async def say_updated(context: Context, arguments: Arguments) -> Done:
    text = f"**Merged {code(context.change.target)} in** as {context.need(Pushed).commit[:7]}"
    if resolved := context.latest(Resolved):
        return Done(
            "done",
            Status(
                paragraphs(
                    f"{text}, resolving conflicts in {listed(resolved.files)}.", prose(resolved.explanation)
                )
            ),
        )
    return Done("done", Status(f"{text}, with no conflicts."))
