"""Builders that put untrusted text into our messages. The finished message still passes `outgoing`."""

import html
import re
from collections.abc import Sequence
from urllib.parse import quote

from pipeline_worker.text.layout import Code, close_fence, head, pieces, settle, unix_lines, without_info
from pipeline_worker.text.outgoing import BREAK
from pipeline_worker.text.secrets import redact

# Any tag but a line break or a bracketed address; and a link definition, which applies to the whole message.
REACHES_OUT = re.compile(r"<(?=[A-Za-z/!?])(?!br ?/?>|https?://[^\s<>`]*+>)|\](?=:)")
DIAGRAMS = ("mermaid", "plantuml", "geojson", "topojson")


def code(text: str) -> str:
    """A code span on one line."""
    line = unix_lines(text).replace("\n", " ") or " "
    ticks = _longer_than_any_in(line, 1)
    # Markdown drops one space from each end if both have one.
    padded = line.strip(" ") and (line[0] in "` " or line[-1] in "` ")
    return f"{ticks} {line} {ticks}" if padded else f"{ticks}{line}{ticks}"


def fenced(text: str, info: str = "") -> str:
    """A code block that nothing in `text` can close. Put it at the start of a line."""
    body = unix_lines(text)
    fence = _longer_than_any_in(body, 3)
    info = re.sub(r"[^\w:+#.-]", "", info)
    ending = "" if body[-1:] in "\n" else "\n"
    return f"{fence}{info}\n{body}{ending}{fence}"


def prose(text: str, limit: int = 2000) -> str:
    """An agent's Markdown, cut to about `limit` characters, and unable to affect what follows a blank line.

    Give it paragraphs of its own. Its HTML is shown as text, and its suggestions as plain code.
    """
    # Redacted before it is cut, since half a secret is not recognised.
    text = redact(unix_lines(text)).strip()
    cut = len(text) > limit
    text = close_fence(settle(head(text, max(limit - 8, 0)) if cut else text, _contain, _contain_prose))
    return f"{text}\n\n…".lstrip() if cut else text


def inline(text: str, limit: int = 400) -> str:
    """`prose` on one line, for an item of a list."""
    return " ".join(prose(" ".join(text.split()), limit).split())


def link(label: str, url: str) -> str:
    """A link, or just the label if `url` is not an http(s) address."""
    text = re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", " ".join(unix_lines(label).split()))
    if not re.match(r"https?://[^\s/]", url, re.IGNORECASE):
        return text
    # An @ stays, so that a password before it is still recognised and redacted.
    address = quote(url.strip(), safe="%/:?#&=+,;~!@", errors="replace")
    return f"[{text or address}]({address})"


def bullets(items: Sequence[str], most: int) -> str:
    """A list of finished Markdown lines, which only counts those past the first `most`."""
    rest = [f"and {len(items) - most} more"] if len(items) > most else []
    return "\n".join(f"- {item}" for item in (*items[:most], *rest))


def details(summary: str, body: str) -> str:
    """A folded section. `summary` is any text, with simple code spans; `body` is finished Markdown."""
    title = html.escape(" ".join(unix_lines(summary).split()), quote=False)
    title = re.sub(r"`([^`]+)`", r"<code>\1</code>", title)
    return f"<details>\n<summary>{title}</summary>\n\n{close_fence(unix_lines(body))}\n\n</details>"


def _longer_than_any_in(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _contain(text: str) -> str:
    return "".join(
        _contain_code(piece, code) if code else _contain_prose(piece) for piece, code in pieces(text)
    )


def _contain_prose(text: str) -> str:
    return REACHES_OUT.sub(lambda match: match[0] + BREAK, text)


def _contain_code(block: str, code: Code) -> str:
    # The info string may spell `suggestion` with entities, and a diagram may load a remote image.
    plain_name = re.fullmatch(r"[\w+#.-]*", code.info)
    remote = code.info.lower() in DIAGRAMS and "//" in block
    return without_info(block, code) if code.suggestion or remote or not plain_name else block


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(map(code, names[:most])) + f" and {len(names) - most} more" * (len(names) > most)
