"""What a reviewer is told besides the diff: the linked issue, and the findings of earlier rounds."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from pipeline_worker.model import Change, Issue
from pipeline_worker.store.lane import Subject
from workers.context import Context
from workers.issues.values import IssueText
from workers.review.findings import Finding
from workers.review.hunks import visible
from workers.steps.sections import section

CLOSING = r"\b(?:clos|fix|resolv|implement)[a-z]{0,3}:?\s{1,5}"
MAX_ISSUE_CHARS = 8000


def linked_number(change: Change, repository_path: str) -> int | None:
    """The issue of this repository that the change says it closes, or else the first that it names."""
    own = re.escape(repository_path)
    reference = rf"(?:(?<![\w/&-])(?:{own})?#|https?://\S{{1,200}}?/{own}/(?:-/)?issues/)(\d{{1,9}})\b"
    text = f"{change.title}\n{change.description}"
    found = re.search(CLOSING + reference, text, re.IGNORECASE) or re.search(reference, text, re.IGNORECASE)
    return int(found[1]) if found else None


async def linked_issue(context: Context) -> Issue | None:
    """In the words that a writer had us take up, if one did."""
    repo = context.forge.repo
    number = linked_number(context.change, repo.path)
    if not number or (issue := await context.forge.issue(number)) is None:
        return None
    subject = Subject(repo, context.change.target, repo.id, issue=number)
    text = (await context.services.lanes.peek(subject)).note(IssueText, subject) or IssueText.of(issue)
    return replace(issue, title=text.title, description=text.description)


def issue_section(issue: Issue | None) -> str:
    if issue is None:
        return ""
    return section(
        f"The linked issue, #{issue.number}", f"{issue.title}\n\n{issue.description[:MAX_ISSUE_CHARS]}"
    )


def finding_row(finding: Finding) -> str:
    return f"{visible(finding.path)}, near line {finding.line}: {finding.title} ({finding.quote})"


def earlier_sections(recheck: Sequence[Finding], others: Sequence[Finding]) -> list[str]:
    return [
        section(
            "Your open findings. Report none again; under `fixed`, list those that the code no longer has",
            "\n".join(f"{number}. {finding_row(finding)}" for number, finding in enumerate(recheck, 1)),
        ),
        section(
            "Findings that people have seen already. Report none again", "\n".join(map(finding_row, others))
        ),
    ]
