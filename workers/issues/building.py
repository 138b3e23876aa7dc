"""What the task loop and the review loop are given for an issue, and the turn that documents the result."""

from pydantic import BaseModel, Field

from pipeline_worker.agents.roster import Choice
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.model import Value
from pipeline_worker.settings.patterns import touches
from pipeline_worker.text.markdown import listed, prose
from pipeline_worker.text.wording import paragraphs
from workers.context import Context
from workers.issues.display import enter
from workers.issues.lifecycle import free_branch
from workers.issues.reading import material, number_of
from workers.issues.values import IssueChange, IssueText, Spoken
from workers.steps.agent import take_turn
from workers.steps.checkout import current_commit
from workers.steps.drafts import make_draft
from workers.steps.propose import Proposal
from workers.steps.sections import patch_section, prompt_file
from workers.tasks.reviewing import change_under_review
from workers.tasks.values import Evidence, Implemented, ReviewLoop, ReviewRules, Task, TaskList
from workers.values import Draft

DOCUMENTS = (
    *("*.md", "*.rst", "*.adoc", "docs/**/*.txt", "doc/**/*.txt"),
    *(f"{name}{end}" for name in ("README", "CHANGELOG", "CHANGES", "NEWS") for end in ("", ".txt")),
    # Agents take orders from these, so they must not change after the review.
    *("!AGENTS.md", "!CLAUDE.md", "!.*/**"),
)


class Documentation(BaseModel):
    summary: str = Field("", description="A commit subject: imperative, under 60 characters.")


class Documented(Value):
    before: Draft
    """To go back to, should the documents break a verify command."""


@action("brief-implementer")
async def brief_implementer(context: Context, arguments: Arguments) -> Done:
    """Gives the issue to the task loop as one task."""
    text, heard = await material(context)
    earlier = "Your earlier work on it is in the checkout: do what it still lacks." * bool(
        context.note(IssueChange)
    )
    return Done("done", heard, TaskList((Task(context.need(IssueText).title, paragraphs(text, earlier)),)))


@action("put-blocker")
async def put_blocker(context: Context, arguments: Arguments) -> Done:
    """Makes a question for people of what blocks the implementer."""
    return Done("done", Spoken(context.need(Implemented).blocker))


def reviewer_for(context: Context) -> Choice:
    """Somebody other than the implementer, wherever the operator has set up a second agent or model."""
    if named := context.config.issues.reviewer:
        return Choice(named)
    return context.services.agents.second_opinion("review", "implement", context.subject.repo.path)


@action("brief-reviewer")
async def brief_reviewer(context: Context, arguments: Arguments) -> Done:
    """Sets the review loop's rules, and the change's title and description."""
    settings, published, choice = context.config.issues, context.note(IssueChange), reviewer_for(context)
    goal, _ = await material(context)
    verify = None if settings.verify is None else tuple(settings.verify)
    rules = ReviewRules(goal, False, "", *choice, verify, settings.review_rounds, calls=None)
    summaries = (commit.summary for commit in (context.latest(Implemented) or Implemented()).commits)
    proposal = Proposal(
        published.branch if published else free_branch(context, "issue"),
        context.need(IssueText).title,
        prose(paragraphs(*summaries), 4000),
        closes=number_of(context),
    )
    return Done("done", rules, proposal)


def is_sound(context: Context) -> bool:
    """No blocker is left, and every verify command has passed."""
    results = context.need(Evidence).results
    return not context.need(ReviewLoop).remaining and all(one.state == "passed" for one in results)


def is_documented(context: Context) -> bool:
    """Not if the documents went with a draft that a person's push has outdated."""
    done = context.latest(Documented)
    return done is not None and done.before.base == context.head


@action("document-change", "changed", "unchanged", slow=True)
async def document_change(context: Context, arguments: Arguments) -> Done:
    """Updates the documents, once for each change. Other edits are dropped, as no reviewer reads them."""
    published = context.note(IssueChange)
    if not is_sound(context) or is_documented(context) or (published and published.documented):
        return Done("unchanged")
    await enter(context, "documenting")
    clone, tip = await context.code.clone(), current_commit(context)
    patch = await clone.patch(await context.code.base(), tip)
    prompt = paragraphs(context.need(ReviewRules).goal, patch_section("The change", patch))
    result = await take_turn(
        context,
        "implement",
        "edit",
        Documentation,
        instructions=prompt_file("workers.issues", "document"),
        prompt=prompt,
        paths=[file.path for file in await change_under_review(context)],
    )
    left, done = await (await context.code.checkout()).snapshot(), Documented(context.draft or Draft(tip))
    paths = [one.path for one in await clone.diff(tip, left) if touches(DOCUMENTS, [one.path])]
    if not paths:
        return Done("unchanged", done, note="The documentation needs no change.")
    summary = (result.answer and result.answer.summary) or "Bring the documentation in line"
    draft = await make_draft(context, await clone.restrict(tip, left, paths), summary, on_top=True)
    return Done("changed", done, draft, note=f"Documented it in {listed(paths)}.")


@action("drop-documents")
async def drop_documents(context: Context, arguments: Arguments) -> Done:
    """Goes back to the commit before the documenting turn."""
    before = context.need(Documented).before
    evidence = next(
        one for one in reversed(context.all(Evidence)) if one.commit == (before.commit or before.base)
    )
    note = "Dropped the edits to the documentation, as the verify commands do not pass with them."
    return Done("done", before, evidence, note=note)
