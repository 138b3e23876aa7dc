"""The agent's turn at a failure, and a last look at CI before its work is pushed."""

import asyncio

from pydantic import BaseModel, Field

from pipeline_worker.agents.prompts import paragraphs
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.model import Value
from pipeline_worker.text.markdown import code, prose
from workers.ci.attempts import attempts, count_attempt
from workers.ci.diagnosis import Diagnosis, Failure, examine, full_logs, is_transient
from workers.ci.reproduce import checks_for
from workers.ci.watch import Handled, read_ci
from workers.context import Context
from workers.steps.agent import (
    describe_change,
    diff_section,
    instructions_section,
    prompt_file,
    section,
    take_turn,
)
from workers.steps.checks import Goal, Reproducer, failures_text, run_checks, verdict_on_draft
from workers.steps.drafts import draft_from_checkout
from workers.steps.guard import objection_to_draft
from workers.values import Draft, Status

ASK_AGAIN = "Comment `@pipeline-worker fix ci` with a hint, and I will try again."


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


@action("repair", "changed", "unchanged", "repeated", slow=True)
async def repair(context: Context, arguments: Arguments) -> Done:
    diagnosis, earlier = context.need(Diagnosis), context.draft
    context.services.agents.for_role("fix")  # with no agent, say so before any more is fetched
    prompt, logs = await asyncio.gather(_prompt(context, diagnosis), full_logs(context, diagnosis))
    result = await take_turn(
        context,
        "fix",
        "full",
        Repair,
        instructions=prompt_file("workers.ci", "repair"),
        prompt=prompt,
        attachments=logs,
    )
    answer = result.answer or Repair(explanation=result.text[-1500:])
    jobs = ", ".join(failure.job.name for failure in diagnosis.fixable[:3])
    draft = await draft_from_checkout(
        context, answer.summary or f"repair the failure in {jobs}", answer.explanation
    )
    outputs: list[Value] = [draft, Explained(context.head, answer.explanation)]
    if answer.reproduce.strip():
        outputs.append(Reproducer(context.head, answer.reproduce.strip()[:2000]))
    # It may stand by its patch before the guard or further failures; only failing checks make that futile.
    stands_by = (
        earlier and earlier.patch == draft.patch and not ((v := verdict_on_draft(context)) and v.blocking)
    )
    repeated = not stands_by and any(tried.patch == draft.patch for tried in attempts(context).tried)
    count_attempt(context, draft, answer.explanation)
    if not draft.commit:
        status = Status(
            paragraphs("**I found no fix, and have pushed nothing.**", prose(answer.explanation), ASK_AGAIN)
        )
        return Done("unchanged", draft, status, note="The agent changed nothing.")
    if repeated:
        status = Status(f"**I came to a patch that I had already tried, so I have stopped.** {ASK_AGAIN}")
        return Done("repeated", *outputs, status, note="The agent made the same patch twice.")
    return Done("changed", *outputs, note=f"The agent changed {', '.join(draft.files[:10])}: {draft.summary}")


async def _prompt(context: Context, diagnosis: Diagnosis) -> str:
    overall, verdict, goal = diagnosis.overall, verdict_on_draft(context), context.latest(Goal)
    tried = [f"- {one.account} (files: {', '.join(one.files[:20])})" for one in attempts(context).tried]
    return paragraphs(
        instructions_section(context),
        section("What failed in CI", overall.excerpt or "The failed jobs have no log."),
        "The runner cut the log short, so the cause may be missing from it." * overall.cut,
        section(
            "Annotations and test reports",
            "\n".join(dict.fromkeys(one.reports for one in diagnosis.fixable))[:6000],
        ),
        f"The failure also shows here with {', '.join(map(code, goal.commands))}."
        if goal and goal.commands
        else "",
        describe_change(context),
        await diff_section(context),
        section("Earlier attempts, which were not enough", "\n".join(dict.fromkeys(tried))),
        "The last attempt's edits are still in the checkout. Build on them or undo them."
        * bool(context.draft),
        f"## Checks that fail with those edits\n\n{failures_text(verdict.blocking)}"
        if verdict and verdict.blocking
        else "",
        objection_to_draft(context),
    )


@action("reread-ci", "same", "more", slow=True)
async def reread_ci(context: Context, arguments: Arguments) -> Done:
    """Jobs that have failed since the work began get one turn, so that one push fixes all."""
    diagnosis, ci = context.need(Diagnosis), await read_ci(context)
    if ci.state == "passed" and context.subject.number is not None:
        return Done("same", Draft(context.head), note="CI has passed meanwhile, so the patch is not needed.")
    known = {failure.job.name for failure in diagnosis.failures}
    further = await examine(context, [job for job in ci.failures if job.name not in known])
    if not further or any(one.head == context.head for one in context.all(Further)):
        return Done("same")
    context.keep(Handled(context.head, tuple(known | {one.job.name for one in further})))
    wider = Diagnosis(context.head, diagnosis.failures + further)
    if unmet := [one.job.name for one in further if not await _is_covered(context, one, diagnosis)]:
        return Done(
            "more", wider, Further(context.head), note=f"Meanwhile CI also failed in {', '.join(unmet)}."
        )
    return Done("same", wider)


async def _is_covered(context: Context, failure: Failure, diagnosis: Diagnosis) -> bool:
    found, verdict = failure.found, verdict_on_draft(context)
    if (
        found.needs_person
        or await is_transient(context, failure)
        or (found.causes and set(found.causes) <= set(diagnosis.causes))
    ):
        return True
    passing = {one.command for one in verdict.results if one.state == "passed"} if verdict else set()
    checks = [check for check in await checks_for(context, [failure]) if check.command in passing]
    return any(before.state == "failed" for before in await run_checks(context, context.head, checks))
