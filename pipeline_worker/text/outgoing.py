"""The one way out for text. A forge acts on what we post, with our rights, so nothing in it may act.

Disarming inserts a zero-width space: readers see the same text, and the forge's patterns no longer match.
"""

import html
import re
from collections.abc import Collection

from pipeline_worker.text.layout import Code, close_fence, head, pieces, settle, unix_lines, without_info
from pipeline_worker.text.secrets import redact

BREAK = "\u200b"
CUT_NOTICE = "\n\n*… cut to fit.*"

# Each of these matches the text after which the break goes.
MENTION = re.compile(r"(?<![A-Za-z0-9])(?!(?<=\[bot\])@[\w-]+\.\w)@(?=[^\s\u200b])")
CLOSING = re.compile(
    r"""(?<![a-z0-9])(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)
    (?=[\s:*_~]{0,200}+(?:issues?\s+)?[\[<]?
       (?:[\w./\\-]{0,300}+\#\d | g[hl]\\?-\d | issue: |
        (?!(?:utf|sha|iso|cve|pep|rfc)-)(?-i:[A-Z][A-Z0-9_]{1,50}-\d) | https?://\S{0,500}?/(?:issues|work_items|pull)/))""",
    re.IGNORECASE | re.VERBOSE,
)
MARKER = re.compile(r"<(?=!--\s*pipeline-worker)", re.IGNORECASE)
TAG = re.compile(
    r"""(?<=\\)<(?=/?details) | <(?=[a-z/!?])(?!
        /?(?:details|summary|su[bp]|[bi]|em|strong|code|kbd|table|thead|tbody|t[rdh])> | details\ open>
        | br\ ?/?> | https?://[^\s<>`]*+>)""",
    re.IGNORECASE | re.VERBOSE,
)
IMAGE = re.compile(r"!(?=\[)")
# A quick action; or GitLab's own quote fence, inside which code fences end early.
LINE_START = re.compile(r"^[^\S\n]*+(?=/\w|>>>)", re.MULTILINE)
# Footnotes, and odd spaces after a tag, move the ends of blocks differently in each parser.
AMBIGUOUS = re.compile(r"\[(?=\^[^\[\]\s]*+\]:)|>(?=[ \t]*+[^\S \t\n])")
FRONT_MATTER = re.compile(r"\A\s*+(?=(?:---|\+\+\+|;;;)[^\S\n]*+\S*+[^\S\n]*\n)")
SKIP_CI = re.compile(
    r"\[(?=\s*(?:(?:skip|no)[ _-]+\w+|\w+[ _-]+skip)\s*\])|skip-(?=checks\s*:)|\*\*\*(?=NO_CI)", re.IGNORECASE
)

QUICK_ACTION = re.compile(r"^(?=/\w+(?:\s|$))", re.MULTILINE)
ADDRESS = re.compile(r"https?://[^\s/<>\[\]()]*+/[^\s<>\[\]()]*+")
ENTITY = re.compile(r"&#?\w{1,32};|&#\w{1,32}")
DETAILS = re.compile(r"<(/?)details(?: open)?>", re.IGNORECASE)
TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff]")


def outgoing(body: str, *, limit: int, secrets: Collection[str] = ()) -> str:
    """A whole comment, description or review body, safe to post and at most `limit` characters long.

    Nothing is left open, so a marker appended after a blank line stays hidden.
    """
    # Redacted before it is cut, since half a secret is not recognised.
    text = redact(unix_lines(redact(body, secrets)), secrets)
    fits = len(text) <= limit
    text = _disarm(text[: limit + 1], secrets)
    if fits and len(whole := _close(text)) <= limit:
        return whole
    size = min(limit - len(CUT_NOTICE), len(text) - 1)
    while size > 0:
        cut = _disarm(_close(_drop_half_suggestion(head(text, size))) + CUT_NOTICE, secrets)
        cut = _close(cut)
        if len(cut) <= limit:
            return cut
        size = max(size - (len(cut) - limit) - size // 100, size // 2)
    return "…"[: max(limit, 0)]


def plain(text: str, secrets: Collection[str] = ()) -> str:
    """A commit message or title that closes no issue, notifies nobody and skips no CI."""
    text = unix_lines(CONTROL.sub("", TERMINAL_CODE.sub("", redact(text, secrets))))
    # A squash or a new change copies commit messages into a description, where quick actions run.
    text = _break(_disarm_mentions(redact(text, secrets)), CLOSING, SKIP_CI, MARKER)
    return QUICK_ACTION.sub(BREAK, text)


def _break(text: str, *patterns: re.Pattern[str]) -> str:
    for pattern in patterns:
        text = pattern.sub(lambda match: match[0] + BREAK, text)
    return text


def _disarm(text: str, secrets: Collection[str]) -> str:
    return settle(text, lambda text: _disarm_once(redact(text, secrets)), _disarm_prose)


def _disarm_once(text: str) -> str:
    parts: list[str] = []
    usual_fences = True
    for piece, code in pieces(_break(text, FRONT_MATTER)):
        if code is None:
            # The backtick stands for the code before, so that this piece does not seem to start a line.
            parts.append(_disarm_prose("`" + piece)[1:] if parts else _disarm_prose(piece))
            continue
        if code.fence and not code.nested:
            at_margin = parts[-1][-1:] in "\n"
            usual_fences &= at_margin and code.fence == "```" and (piece.endswith("\n```") or not code.closed)
            if not usual_fences:
                piece = _off_the_margin(piece, at_margin)
        parts.append(_disarm_code(piece, code))
    return "".join(parts)


def _disarm_prose(text: str) -> str:
    text = ENTITY.sub(_disarm_entity, _disarm_mentions(text))
    return _break(text, CLOSING, TAG, IMAGE, LINE_START, AMBIGUOUS)


def _disarm_code(text: str, code: Code) -> str:
    # We look for markers, and GitLab for closing keywords, in the raw text. Suggestions are only ever
    # in comments, which close nothing.
    return _break(text, MARKER) if code.suggestion else _break(text, MARKER, CLOSING)


def _disarm_mentions(text: str) -> str:
    # A break would spoil an address such as /@scope/name.
    return _break(ADDRESS.sub(lambda match: match[0].replace("/@", "/%40"), text), MENTION)


def _disarm_entity(match: re.Match[str]) -> str:
    """Mentions and keywords are found after entities are decoded, so none may spell a part of one."""
    spells = re.fullmatch(r"[A-Za-z0-9@#:/. \t\n-]+", html.unescape(match[0]))
    return "&" + BREAK + match[0][1:] if spells else match[0]


def _off_the_margin(block: str, at_margin: bool) -> str:
    """Older GitLabs know only plain ``` fences, and would run a quick action inside any other.

    Markdown removes a fence's own indentation from its lines, so indenting changes nothing for readers.
    """
    if at_margin and QUICK_ACTION.search(block):
        return re.sub(r"(?m)^(?=.)", " ", block)
    return QUICK_ACTION.sub(" ", block)


def _drop_half_suggestion(text: str) -> str:
    """Applying a suggestion that was cut would delete the rest of the code."""
    return "".join(
        without_info(piece, code) if code and code.suggestion and not code.closed else piece
        for piece, code in pieces(text)
    )


def _close(text: str) -> str:
    text = close_fence(text)
    depth = 0
    for piece, code in pieces(text):
        for closing in () if code else DETAILS.findall(piece):
            depth = max(depth - 1, 0) if closing else depth + 1
    return text + "\n\n</details>" * depth
