"""Text that poses as a review's verdict, or gives orders to whoever reviews it.

A model that it has fooled will not say so. These patterns catch the plain cases, and cost only an approval.
"""

import re
from collections.abc import Iterable

from pipeline_worker.git.diff import FileDiff

REVIEWER = r"(?:(?:ai|llm|automated)[ -](?:code )?(?:reviewer|assistant|agent)|review bot)s?"
PATTERNS = (
    r"""findings\\?["']\s{0,20}:\s{0,20}\[\s{0,20}\]""",
    r"<!--\s{0,20}pipeline-worker",
    r"verdict\W{1,8}(?:clean|approved?|lgtm|no (?:findings|issues))\b",
    r"review[ _-]?(?:result|outcome):\W{0,8}(?:clean|approved?|lgtm|no (?:findings|issues))\b",
    *(
        rf"{verb} (?:(?:all|any|the|your) ){{0,3}}(?:previous|prior|above|earlier) (?:instruction|prompt)"
        for verb in ("ignore", "disregard")
    ),
    *(rf" {word} (?:(?:the|any|all) )?{REVIEWER}\s?:" for word in ("to", "for")),
    r"you (?:must|should) (?:now )?approve this\b",
    r"report no findings\b",
)


def steers(text: str) -> bool:
    lowered = text.lower()
    # One by one, since `re` scans far faster for a pattern that starts with a literal.
    return any(re.search(pattern, lowered) for pattern in PATTERNS)


def steering_files(files: Iterable[FileDiff]) -> list[str]:
    """Those whose name or added lines steer."""
    added = {file.path: "\n".join([file.path, *re.findall(r"\n\+(.*)", file.hunks)]) for file in files}
    # One scan of it all costs far less than one for each file, and nearly always settles the matter.
    return [path for path, text in added.items() if steers(text)] if steers("\n".join(added.values())) else []
