"""What the reviewers' opinions and the verify commands come to: another pass, or the loop's verdict."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from pipeline_worker.checks import Check
from pipeline_worker.engine.action import Arguments, Done, action
from pipeline_worker.text.markdown import code
from pipeline_worker.text.wording import counted
from workers.context import Context
from workers.review.findings import Finding, digest, ranked, repeats
from workers.review.selection import Selection
from workers.steps.checkout import current_commit
from workers.steps.checks import Checked, project_checks, run_checks
from workers.tasks.reviewing import Opinion, rules_of
from workers.tasks.values import Evidence, Implemented, ReviewLoop, ReviewRules

MAX_NITS = 50


@action("weigh-reviews", "settled", "blockers")
async def weigh_reviews(context: Context, arguments: Arguments) -> Done:
    """Merges the reviewers' findings into blockers and nits, and says whether the fixer is to have a pass."""
    before, tip = context.need(ReviewLoop), current_commit(context)
    opinions = [one for one in context.all(Opinion) if one.round == before.round]
    loop = weighed(
        before, opinions, Selection(context.config), edited=before.edited or before.read not in ("", tip)
    )
    loop = loop if loop.doubt else replace(loop, read=tip)
    blockers = [one for one in loop.remaining if one.path]
    note = f"The review leaves {counted(len(blockers), 'blocker')}." if blockers else loop.doubt
    # Whether the verify commands still fail is learnt by running them, once the reviewers are content.
    return Done("blockers" if blockers and _may_fix(loop) else "settled", loop, note=note)


def weighed(
    loop: ReviewLoop, opinions: Sequence[Opinion], selection: Selection, *, edited: bool
) -> ReviewLoop:
    found = ranked(finding for opinion in opinions for finding in opinion.findings)
    grave = [one for one in found if selection.admits(one.path, one.severity)]
    cleared = {key for opinion in opinions for key in opinion.fixed}
    if edited:
        cleared |= {key for opinion in opinions for key in opinion.rechecked}
    standing = [old for old in loop.remaining if old.key not in cleared or _among(old, grave)]
    new = [one for one in grave if not _among(one, standing)]
    nits = [*loop.nits, *(one for one in found if one not in grave and not _among(one, loop.nits))]
    return replace(
        loop,
        remaining=(*standing, *new),
        resolved=loop.resolved + len(loop.remaining) - len(standing),
        nits=tuple(nits[:MAX_NITS]),
        doubt=next(filter(None, (loop.doubt, *(opinion.problem for opinion in opinions))), ""),
    )


def _among(finding: Finding, others: Iterable[Finding]) -> bool:
    return any(repeats(finding, other) for other in others)


def _stuck(loop: ReviewLoop) -> bool:
    return {one.key for one in loop.remaining} == set(loop.tried)


def _may_fix(loop: ReviewLoop) -> bool:
    return loop.passes < loop.allowed and not _stuck(loop)


async def gather_evidence(context: Context, more: Sequence[str] = (), *, again: bool = False) -> Evidence:
    commands, tip = rules_of(context).verify, current_commit(context)
    checks = await project_checks(context) if commands is None else [Check("verify", one) for one in commands]
    checks = [*checks, *(Check("verify", one) for one in dict.fromkeys(more) if one not in (commands or ()))]
    results = await run_checks(context, tip, checks, again=again)
    return Evidence(tip, await (await context.code.clone()).tree(tip), tuple(results))


def evidence_note(evidence: Evidence) -> str:
    return " ".join(f"{code(one.command)}: {one.state}." for one in evidence.results)


@action("verify-draft", "clean", "blocked", "failing", slow=True)
async def verify_draft(context: Context, arguments: Arguments) -> Done:
    """Runs the verify commands on the draft. Inside the review loop, it also gives the loop's verdict."""
    loop, work = context.latest(ReviewLoop), context.latest(Implemented) or Implemented()
    evidence = await gather_evidence(context, work.unrun)
    if loop is None or loop.clean or loop.reason or loop.rules != len(context.all(ReviewRules)):
        states = {one.state for one in evidence.results}
        outcome = "failing" if "failed" in states else "blocked" if "not run" in states else "clean"
        return Done(outcome, evidence, note=evidence_note(evidence))
    failing = [_as_blocker(one) for one in evidence.results if one.state == "failed"]
    unsettled = {one.command for one in evidence.results if one.state != "passed"}
    mended = sum(not one.path and one.quote not in unsettled for one in loop.remaining)
    reviewed = [one for one in loop.remaining if one.path]
    loop = replace(loop, remaining=(*reviewed, *failing), resolved=loop.resolved + mended)
    if failing and _may_fix(loop):
        return Done("failing", loop, evidence, note=evidence_note(evidence))
    loop = _concluded(loop, evidence)
    note = f"{evidence_note(evidence)} {loop.problem or 'The review is clean.'}".strip()
    return Done("clean" if loop.clean else "blocked", loop, evidence, note=note)


def _as_blocker(failure: Checked) -> Finding:
    key = f"verify:{digest(failure.command, failure.causes or failure.excerpt)}"
    return Finding(key, "", 0, "A verify command fails", failure.command, body=failure.excerpt)


def _concluded(loop: ReviewLoop, evidence: Evidence) -> ReviewLoop:
    left = counted(len(loop.remaining), "blocker")
    if loop.remaining and loop.passes < loop.allowed:
        return replace(
            loop, reason="stuck", problem=f"The last fixer pass settled nothing, which leaves {left}."
        )
    if loop.remaining:
        problem = (
            f"The review leaves {left}"
            + f", after fixer pass {loop.passes} of {loop.allowed}" * bool(loop.passes)
            + "."
        )
        return replace(loop, reason="exhausted", problem=problem)
    if loop.doubt:
        return replace(loop, reason="inconclusive", problem=f"The review is inconclusive. {loop.doubt}")
    if unrun := next((one for one in evidence.results if one.state != "passed"), None):
        problem = unrun.excuse
        return replace(loop, reason="unverified", problem=problem)
    return replace(loop, clean=True)
