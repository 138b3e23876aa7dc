"""The loose ways in which people fill in a task's fields."""

import re

NOTHING = re.compile(r"\(?(none|nothing|null|n/a|[-\u2013—]|)\)?\.?", re.IGNORECASE)
MANUAL = re.compile(
    r"[(\[]?manual(?:ly)?(?: (?:flow|check|test|qa))?\b(?![./_])[)\]]?[\s:,\u2013—-]*", re.IGNORECASE
)
RUN = re.compile(r"(?:run|command):\s+", re.IGNORECASE)
SPAN = re.compile(r"(?:run:? )?`([^`]+)`(?:\.| (?:passes|succeeds|is green|exits 0)\.?)?", re.IGNORECASE)
FENCE = re.compile(r"(?:```|~~~)\w*\n(.*)\n(?:```|~~~)", re.DOTALL)
QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
SHELL = re.compile(r"&&|\|\||\s\|\s|\$\(|\s--?[a-zA-Z]")
CAPITAL_WORD = re.compile(r"(?!Rscript\b)[A-Z][a-z]*[,:]?")
VERBS = re.compile(r"open|check|click|confirm|ensure|verify|visit|look|read|review|inspect|see|try|run|the")
GLUE = re.compile(r"the|and|that|should|is|are|an|it|then|with|by")


def key_name(key: str) -> str:
    """`Depends on`, `depends-on` and `dependsOn` are all `depends_on`."""
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", key.strip()).lower()


def unquoted(text: str) -> str:
    """Without the quotes, code span or code fence that is around all of it."""
    if found := FENCE.fullmatch(text):
        return found[1]
    mark = text[:1]
    return text[1:-1] if mark in ("`", '"', "'") and text.find(mark, 1) == len(text) - 1 else text


def split_list(text: str) -> list[str]:
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    if "`" in text and (spans := re.findall(r"`([^`]+)`", text)) and text.startswith("`"):
        return spans
    parts = re.findall(r"""(?:"[^"]*"|\{[^{}]*\}|[^,;\n])+""", text)
    return [unquoted(part.strip()) for part in parts if part.strip()]


def split_check(text: str) -> tuple[str, str]:
    """A task's `verify`, as a command or else as a flow for a person: the other of the two is empty."""
    if NOTHING.fullmatch(text):
        return "", ""
    if found := MANUAL.match(text):
        return "", text[found.end() :] or text
    if found := SPAN.fullmatch(text) or FENCE.fullmatch(text):
        return found[1], ""
    if found := RUN.match(text):
        return text[found.end() :], ""
    first, *rest = QUOTED.sub('""', text).split()
    if rest and CAPITAL_WORD.fullmatch(first):
        return "", text
    wordy = VERBS.fullmatch(first) or sum(bool(GLUE.fullmatch(word)) for word in rest) >= 2
    return ("", text) if wordy and not SHELL.search(text) else (text, "")
