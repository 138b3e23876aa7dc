"""The agent's turn at a failure, and a last look at CI before its work is pushed."""

import asyncio

from msgspec.structs import replace
from pydantic import BaseModel, Field

from pipeline_worker.distill import same_cause
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.model import Value
from pipeline_worker.text.markdown import code
from pipeline_worker.text.wording import paragraphs
from workers.ci import messages
from workers.ci.attempts import count_attempt, tried_patches
from workers.ci.diagnosis import Diagnosis, Failure, examine, full_logs, is_transient, take_up
from workers.ci.reproduce import checks_for
from workers.ci.watch import read_ci
from workers.context import Context
from workers.steps.agent import TurnTaken, take_turn
from workers.steps.checks import Goal, Reproducer, failures_text, run_checks, verdict_on_draft
from workers.steps.drafts import draft_from_checkout, last_words
from workers.steps.guard import objection_to_draft
from workers.steps.sections import describe_change, diff_section, instructions_section, prompt_file, section
from workers.values import Draft, Tried

NOT_NEEDED = "CI has passed meanwhile, so no patch is needed."


class Repair(BaseModel):
    summary: str = Field(
        "", description="A commit subject for all your edits: imperative, under 60 characters, no prefix."
    )
    explanation: str = Field(
        "", description="One to three sentences: the cause, and how your edits fix it or why you made none."
    )
    reproduce: str = Field(
        "", description="Optional: a narrow shell command that fails without your edits and passes with them."
    )


class Explained(Value):
    base: str
    text: str


class Further(Value):
    """More jobs failed while we worked, and the agent has not seen them."""

    head: str


@action("repair", "changed", "unchanged", "repeated", "needless", slow=True)
async def repair(context: Context, arguments: Arguments) -> Done:
    """Has an agent fix the diagnosed failure."""
    if context.root.resumes and (await read_ci(context)).state == "passed":  # a pause can last for weeks
        return Done("needless", Draft(context.head), note=NOT_NEEDED)
    diagnosis = context.need(Diagnosis)
    answer = await _ask_agent(context, diagnosis)
    jobs = ", ".join(failure.job.name for failure in diagnosis.fixable[:3])
    summary = answer.summary.strip() or f"repair the failure in {jobs}"
    draft = await draft_from_checkout(context, summary, answer.explanation)
    outputs: list[Value] = [draft, Explained(context.head, answer.explanation)]
    if command := answer.reproduce.strip():
        outputs.append(Reproducer(context.head, command[:2000]))
    repeated = _was_tried(context, draft) and not _stands_by(context, draft)
    count_attempt(context, draft, answer.explanation)
    if not draft.commit:
        status = messages.no_fix(context.head, context.need(TurnTaken).left_out)
        return Done("unchanged", *outputs, status, note="The agent changed nothing.")
    if repeated:
        return Done("repeated", *outputs, messages.SAME_PATCH, note="The agent made the same patch twice.")
    return Done("changed", *outputs, note=f"The agent changed {', '.join(draft.files[:10])}: {draft.summary}")


async def _ask_agent(context: Context, diagnosis: Diagnosis) -> Repair:
    context.services.agents.for_role("fix")  # with no agent, say so before any more is fetched
    prompt, logs = await asyncio.gather(_prompt(context, diagnosis), full_logs(context, diagnosis))
    instructions = prompt_file("workers.ci", "repair")
    result = await take_turn(
        context, "fix", "full", Repair, instructions=instructions, prompt=prompt, attachments=logs
    )
    return result.answer or Repair(explanation=last_words(result.text))


def _was_tried(context: Context, draft: Draft) -> bool:
    """Another run's patch for another commit may have been overtaken by a push, and never put to the test."""
    known = [*context.all(Tried), *(one for one in tried_patches(context).values() if one.base == draft.base)]
    return any(one.patch == draft.patch for one in known)


def _stands_by(context: Context, draft: Draft) -> bool:
    """It may keep its patch before the guard or further failures. Only failing checks make that futile."""
    earlier, verdict = context.draft, verdict_on_draft(context)
    return earlier is not None and earlier.patch == draft.patch and not (verdict and verdict.blocking)


async def _prompt(context: Context, diagnosis: Diagnosis) -> str:
    overall, verdict, goal = diagnosis.overall, verdict_on_draft(context), context.latest(Goal)
    reports = "\n".join(dict.fromkeys(one.reports for one in diagnosis.fixable))
    tried = [
        f"- {one.account} (files: {', '.join(one.files[:20])})" for one in tried_patches(context).values()
    ]
    parts = [
        instructions_section(context),
        section("What failed in CI", overall.excerpt or "The failed jobs have no log."),
    ]
    if overall.cut:
        parts.append("The runner cut the log short, so the cause may be missing from it.")
    if goal and goal.commands:
        parts.append(f"The failure also shows here with {', '.join(map(code, goal.commands))}.")
    parts += [
        section("Annotations and test reports", reports[:6000]),
        section("What also fails on the target branch: leave it alone", "\n".join(diagnosis.inherited)),
        describe_change(context),
        await diff_section(context),
        section("Earlier attempts, which were not enough", "\n".join(tried)),
    ]
    if context.draft:
        parts.append("The last attempt's edits are still in the checkout. Build on them or undo them.")
    if verdict and verdict.blocking:
        parts.append(f"## Checks that fail with those edits\n\n{failures_text(verdict.blocking)}")
    return paragraphs(*parts, objection_to_draft(context))


@action("reread-ci", "same", "more", slow=True)
async def reread_ci(context: Context, arguments: Arguments) -> Done:
    """Jobs that have failed since the work began get one turn, so that one push fixes all."""
    diagnosis, ci = context.need(Diagnosis), await read_ci(context)
    if ci.state == "passed" and context.subject.number is not None:
        return Done("same", Draft(context.head), note=NOT_NEEDED)
    known = {failure.job.name for failure in diagnosis.failures}
    jobs = [job for job in ci.failures if job.name not in known]
    if not jobs or Further(context.head) in context.all(Further):
        return Done("same")
    further = await examine(context, jobs)
    take_up(context, jobs, further)
    wider = replace(diagnosis, failures=diagnosis.failures + further)
    if unmet := [one.job.name for one in further if not await _is_covered(context, one, diagnosis)]:
        note = f"Meanwhile CI also failed in {', '.join(unmet)}."
        return Done("more", wider, Further(context.head), note=note)
    return Done("same", wider)


async def _is_covered(context: Context, failure: Failure, diagnosis: Diagnosis) -> bool:
    found, verdict = failure.found, verdict_on_draft(context)
    seen = (*diagnosis.causes, *diagnosis.inherited)
    if found.needs_person or same_cause(found.causes, seen) or await is_transient(context, failure):
        return True
    passing = {one.command for one in verdict.results if one.state == "passed"} if verdict else set()
    checks = [check for check in await checks_for(context, [failure]) if check.command in passing]
    return any(before.state == "failed" for before in await run_checks(context, context.head, checks))
