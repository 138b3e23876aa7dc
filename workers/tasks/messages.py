"""What people are told of a review loop and its evidence."""

import re

from pipeline_worker.text.markdown import bullets, code, inline
from pipeline_worker.text.wording import counted, paragraphs
from workers.review.findings import Finding
from workers.review.hunks import visible
from workers.steps.checks import failures_text
from workers.tasks.values import Evidence, Reply, ReviewLoop

MAX_LISTED = 50
PLAIN_PATH = re.compile(r"(?:[A-Za-z0-9./-]|(?<=[A-Za-z0-9])_(?!_))+")
STATES = {"passed": "pass", "failed": "fail", "not run": "not run"}


def _place(finding: Finding) -> str:
    place = f"{visible(finding.path)}:{finding.line}"
    return f"[{place if PLAIN_PATH.fullmatch(finding.path) else code(place)}]"


def finding_line(finding: Finding) -> str:
    if not finding.path:
        return f"{code(finding.quote)} fails"
    return f"{_place(finding)} {inline(finding.title.rstrip('.') + '. ' + finding.body)}"


def reply_line(reply: Reply) -> str:
    blocker = reply.blocker
    about = f"{_place(blocker)} {inline(blocker.title)}"
    stance = "disputed it" if reply.verdict == "disputed" else "was unable to fix it"
    reason = f": {inline(reply.reason)}" if reply.reason.strip() else "."
    return f"{about.rstrip('.') if blocker.path else finding_line(blocker)}. The fixer {stance}{reason}"


def evidence_text(evidence: Evidence) -> str:
    """Empty if there was no command to run."""
    lines = [
        f"{code(one.command)} → {STATES[one.state]}" + f" ({one.reason.rstrip('.')})" * bool(one.reason)
        for one in evidence.results
    ]
    failed = [one for one in evidence.results if one.state == "failed"]
    return paragraphs(bullets(lines, MAX_LISTED), failures_text(failed, 30))


def review_text(loop: ReviewLoop) -> str:
    headline = "**The review is clean.**" if loop.clean else f"**Blocked.** {inline(loop.problem, 1200)}"
    facts = (
        f"Reviewers: {', '.join(loop.reviewers) or 'none'}. Fixer passes: {loop.passes} of {loop.allowed}. "
        f"{counted(loop.resolved, 'blocker')} resolved."
    )
    lists = {
        "Remaining blockers": [finding_line(one) for one in loop.remaining],
        "Disagreements": [reply_line(one) for one in loop.disagreements],
        "Nits": [finding_line(one) for one in loop.nits],
    }
    sections = (f"**{title}**\n\n{bullets(lines, MAX_LISTED)}" for title, lines in lists.items() if lines)
    return paragraphs(headline, facts, *sections)
