"""One pass of the fixer, which answers each blocker."""

from typing import Literal

from msgspec.structs import replace
from pydantic import BaseModel, Field

from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.settings.agents import Role
from pipeline_worker.text.secrets import redact
from pipeline_worker.text.wording import counted, paragraphs
from workers.context import Context
from workers.review.findings import Finding
from workers.review.hunks import visible
from workers.steps.agent import take_turn
from workers.steps.checkout import current_commit
from workers.steps.drafts import draft_from_checkout, last_words
from workers.steps.sections import patch_section, prompt_file, section
from workers.tasks.reviewing import change_under_review, rules_of
from workers.tasks.values import Reply, ReviewLoop, TaskCommit

MAX_REASON = 600


class BlockerAnswer(BaseModel):
    blocker: int = Field(description="The blocker's number.")
    verdict: Literal["fixed", "already-resolved", "disputed", "unable"]
    reason: str = Field("", description="One or two sentences: what you changed, or why not.")


class FixerAnswer(BaseModel):
    summary: str = Field("", description="A commit subject for your edits: imperative, under 60 characters.")
    answers: list[BlockerAnswer] = []


@action("fix-blockers", slow=True)
async def fix_blockers(context: Context, arguments: Arguments) -> Done:
    """Gives the review loop's blockers to an agent, and commits its edits on top of the draft."""
    loop, rules, before = context.need(ReviewLoop), rules_of(context), current_commit(context)
    clone, paths = await context.code.clone(), [file.path for file in await change_under_review(context)]
    patch = await clone.patch(rules.since or await context.code.base(), before)
    prompt = paragraphs(
        *(_blocker_section(number, one) for number, one in enumerate(loop.remaining, 1)),
        section("What the change is meant to do", rules.goal),
        section("Commands that must pass", "\n".join(rules.verify or ())),
        patch_section("The change so far", patch),
    )
    instructions = prompt_file("workers.tasks", "fix-blockers")
    role: Role = "implement" if context.subject.apart else "fix"
    result = await take_turn(
        context, role, "full", FixerAnswer, instructions=instructions, prompt=prompt, paths=paths
    )
    answer, passes = result.answer or FixerAnswer(), loop.passes + 1
    given = {one.blocker: one for one in answer.answers}
    replies = tuple(
        Reply(blocker, given[number].verdict, redact(given[number].reason)[:MAX_REASON])
        for number, blocker in enumerate(loop.remaining, 1)
        if number in given
    )
    details = "\n".join(one.reason for one in replies if one.verdict == "fixed")
    draft = await draft_from_checkout(
        context,
        answer.summary or f"Address the review's blockers (pass {passes})",
        details if result.answer else last_words(result.text),
        on_top=True,
    )
    edited = (draft.commit or context.head) != before
    made = [TaskCommit(draft.summary, draft.commit)] if edited and draft.commit else []
    argued = {one.blocker.key: one for one in loop.disagreements}
    argued |= {one.blocker.key: one for one in replies if one.verdict in ("disputed", "unable")}
    loop = replace(
        loop,
        passes=passes,
        tried=tuple(one.key for one in loop.remaining),
        edited=edited,
        replies=replies,
        commits=(*loop.commits, *made),
        blockers_per_pass=(*loop.blockers_per_pass, len(loop.remaining)),
        disagreements=tuple(argued.values()),
    )
    did = f"made {draft.commit[:7]}" if made else "made no commit"
    note = f"Fixer pass {passes} of {loop.allowed} {did} for {counted(len(loop.remaining), 'blocker')}."
    return Done("done", draft, loop, note=note)


def _blocker_section(number: int, blocker: Finding) -> str:
    where = f"{visible(blocker.path)}, line {blocker.line}: " if blocker.path else "$ "
    return section(f"Blocker {number}", paragraphs(blocker.title, where + blocker.quote, blocker.body))
