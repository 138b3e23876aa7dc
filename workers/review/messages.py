"""What a review says."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from pipeline_worker.forge.protocol import Dialect
from pipeline_worker.model import Thread
from pipeline_worker.text.markdown import bullets, code, details, fenced, link, listed, prose
from pipeline_worker.text.wording import counted, paragraphs
from workers.review.conclusion import Conclusion
from workers.review.findings import MAX_BODY, Finding
from workers.review.hunks import visible
from workers.review.packing import NO_ROOM, TOO_LARGE
from workers.review.values import Point
from workers.steps.threads import in_answer_to

AGAIN = "`@pipeline-worker review`"
LAST_ROUND = f"That was my last automatic review here (`review.max_rounds`). Comment {AGAIN} for more."
MAX_LISTED = 30


def line_comment(finding: Finding, dialect: Dialect) -> str:
    anchor = finding.anchor
    suggestion = (
        fenced(finding.suggestion, dialect.suggestion_info(anchor)) if anchor and finding.suggestion else ""
    )
    return finding.edited or paragraphs(_title(finding), prose(finding.body, MAX_BODY), suggestion)


def reply(point: Point, thread: Thread) -> str:
    opening = "Confirmed:" if point.verdict == "confirm" else "This is not recommended because:"
    return in_answer_to(thread, prose(f"{opening} {point.reply}", MAX_BODY))


def summary(
    review: Conclusion, head: str, ruling: str, unanchored: Sequence[Finding], over_cap: Sequence[Finding]
) -> str:
    """The lines that decide come first, where a body that is cut to size keeps them."""
    return paragraphs(
        f"**Review of {head[:7]}: {headline(review)}.** {_scope(review, head)}",
        ruling,
        *_gaps(review),
        _earlier(review),
        *map(_in_summary, unanchored),
        details(f"{len(over_cap)} more, over `review.max_comments`", findings_list(over_cap))
        if over_cap
        else "",
        _not_read(review.plan.left_out | review.unread),
    )


def _in_summary(finding: Finding) -> str:
    if finding.edited:
        return paragraphs(f"At {_where(finding)}:", finding.edited)
    return paragraphs(_title(finding), f"At {_where(finding)}.", prose(finding.body, MAX_BODY))


def headline(review: Conclusion) -> str:
    counts = {
        "new finding" if review.plan.earlier else "finding": len(review.findings),
        "open finding": len(review.still_open),
        "confirmed thread": len(review.judged("confirm")),
    }
    found = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    if review.complete:
        return found or "no findings"
    return f"{found}; not complete" if found else "inconclusive"


def _scope(review: Conclusion, head: str) -> str:
    plan, read = review.plan, len(review.read)
    if review.nothing_readable:
        return "It changes no file that I read." if plan.paths else "It changes no file."
    total = read + len(review.unread) if plan.since else len(plan.paths)
    files = f"{read:,} of " * (read != total) + counted(total, "file")
    if not plan.since:
        return f"I read {files}."
    if not total:
        return f"There is nothing new for me to read since {plan.since[:7]}."
    rest = "what was left unread" if plan.since == head else f"what is new since {plan.since[:7]}"
    return f"I read {rest}: {files}."


def _gaps(review: Conclusion) -> list[str]:
    reasons, unjudged = set(review.unread.values()), len(review.judged("unjudged"))
    advice = [
        f"I have not judged {counted(unjudged, 'open thread')}." * bool(unjudged),
        f"Comment {AGAIN} and I will read what is missing."
        * bool(review.problems or unjudged or NO_ROOM in reasons),
        "A file that is too large needs a higher `review.max_chars`, or for one very long line "
        "`review.turn_chars`." * (TOO_LARGE in reasons),
    ]
    return [*(prose(problem, 500) for problem in review.problems[:3]), " ".join(filter(None, advice))]


def _earlier(review: Conclusion) -> str:
    resolved = sum(finding.state == "resolved" for finding in review.plan.earlier) + len(review.waived)
    tally = [
        f"{len(review.fixed)} now fixed" * bool(review.fixed),
        f"{resolved} marked resolved" * bool(resolved),
    ]
    confirmed = [link(str(number), point.url) for number, point in enumerate(review.judged("confirm"), 1)]
    return paragraphs(
        f"Earlier findings: {', '.join(filter(None, tally))}." * any(tally),
        f"Still open:\n\n{findings_list(review.still_open)}" * bool(review.still_open),
        f"Confirmed threads: {', '.join(confirmed[:MAX_LISTED])}." * bool(confirmed),
    )


def _not_read(reasons: Mapping[str, str]) -> str:
    by_reason = defaultdict(list)
    for path, reason in reasons.items():
        by_reason[reason].append(visible(path))
    rows = [f"- {reason}: {listed(paths, MAX_LISTED)}" for reason, paths in by_reason.items()]
    return details(f"{counted(len(reasons), 'file')} not read", "\n".join(rows)) if rows else ""


def _title(finding: Finding) -> str:
    return prose(f"**{finding.severity.capitalize()}:** {finding.title}")


def _where(finding: Finding) -> str:
    return code(visible(finding.path) + f":{finding.line}" * (finding.line > 0))


def findings_list(findings: Sequence[Finding]) -> str:
    rows = [f"{_where(one)}: {link(one.title, one.url) if one.url else prose(one.title)}" for one in findings]
    return bullets(rows, MAX_LISTED)
