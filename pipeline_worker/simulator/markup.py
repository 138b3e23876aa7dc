"""Text that acts: mentions, closing keywords and GitLab's quick actions."""

import re

from pipeline_worker.model import ForgeName

CLOSING = {
    "github": r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +((?:[\w.-]+/[\w.-]+)?#\d+)",
    "gitlab": r"\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?):? +"
    r"((?:(?:issues? +)?[\w./-]*#\d+(?: *,? +and +| *,? *))+)",
}
QUICK_ACTIONS = (
    "approve|unapprove|merge|close|reopen|draft|ready|title|label|labels|unlabel|relabel|target_branch|rebase"
    "|assign|unassign|assign_reviewer|reviewer|request_review|unassign_reviewer|submit_review|lock|unlock"
    "|confidential|milestone|remove_milestone|estimate|spend|subscribe|unsubscribe|todo|done|award|react"
    "|cc|copy_metadata|due|move|clone|duplicate|run_pipeline"
)


def _prose(text: str) -> str:
    """The text that is rendered as words: without code and HTML comments."""
    from markdown_it import MarkdownIt

    words = []
    for block in MarkdownIt().parse(text):
        if block.type == "html_block":
            words.append(re.sub(r"(?s)<!--.*?-->|<(pre|code)\b.*?</\1>|<[^>]*>", " ", block.content))
        elif block.children:
            words.append("".join(span.content if span.type == "text" else "\n" for span in block.children))
    return "\n".join(words)


def mentions_in(text: str) -> list[str]:
    return re.findall(r"(?<![\w/`])@(\w(?:[\w./-]*\w)?)", _prose(text), re.ASCII) if "@" in text else []


def closed_by(text: str, forge: ForgeName, *, markdown: bool) -> list[str]:
    """References such as `#7` or `acme/shop#7` that follow a closing keyword."""
    if not re.search(r"#\d", text):
        return []
    lists = re.findall(CLOSING[forge], _prose(text) if markdown else text, re.IGNORECASE)
    return [reference for found in lists for reference in re.findall(r"[\w./-]*#\d+", found)]


def split_quick_actions(text: str) -> tuple[str, list[tuple[str, str]]]:
    """The text that GitLab would store, and the commands that it would run, each with its argument."""
    from markdown_it import MarkdownIt

    text = text.replace("\r", "")
    if not re.search(r"(?m)^/", text):
        return text.rstrip(), []
    paragraphs = [t.map for t in MarkdownIt().parse(text) if t.type == "paragraph_open" and t.level == 0]
    live = {number for span in paragraphs if span for number in range(*span)}
    kept, commands = [], []
    for number, line in enumerate(text.split("\n")):
        command = re.fullmatch(rf"/({QUICK_ACTIONS})(?: (.*))?\s*", line, re.IGNORECASE)
        if command and number in live:
            commands.append((command[1].lower(), (command[2] or "").strip()))
        else:
            kept.append(line)
    return "\n".join(kept).strip(), commands
