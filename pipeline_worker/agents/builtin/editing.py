"""Edits that leave alone what the model cannot see: line endings, a byte order mark, other encodings."""

import codecs
import re

from pipeline_worker.agents.builtin.checkout import ToolError


def replace_text(content: bytes, old: str, new: str, everywhere: bool) -> bytes:
    pattern = re.compile(rb"\r?\n".join(map(re.escape, _with_ending(old, b"\n").split(b"\n"))))
    count = sum(1 for _ in pattern.finditer(content))
    if count == 0:
        raise ToolError("The old text is not in the file. Read the file and copy the text exactly.")
    if count > 1 and not everywhere:
        raise ToolError(f"The old text occurs {count} times. Include more of its lines, or set `everywhere`.")
    replacement = _with_ending(new, _usual_ending(content))
    return pattern.sub(lambda _: replacement, content)


def rewrite(content: bytes, text: str) -> bytes:
    """`text` in the conventions of the `content` that it replaces."""
    if "\ufffd" in text and "\ufffd".encode() not in content and content:
        raise ToolError("That would lose bytes that are not UTF-8. Use edit_file on the parts around them.")
    written = text.encode() if "\r" in text else _with_ending(text, _usual_ending(content))
    if content.startswith(codecs.BOM_UTF8):
        return codecs.BOM_UTF8 + written.removeprefix(codecs.BOM_UTF8)
    return written


def _usual_ending(content: bytes) -> bytes:
    return b"\r\n" if content.count(b"\r\n") * 2 > content.count(b"\n") else b"\n"


def _with_ending(text: str, ending: bytes) -> bytes:
    return text.encode().replace(b"\r\n", b"\n").replace(b"\n", ending)
