"""Undo what runners and terminals add to a log: prefixes, markers, colour and progress displays."""

import re
from collections.abc import Iterator

from pipeline_worker.distill.patterns import patterns

# Control characters, which a cleaned log never holds otherwise, carry the runner's framing to `lines`.
RED, COMMAND, SECTION, ERROR, END = "\x01", "\x02", "\x03", "\x04", "\x05"
MARKS = RED + COMMAND + SECTION + ERROR + END
UNMARK = dict.fromkeys(map(ord, MARKS))

CHUNK = 1 << 18
CONTROLS = bytes(set(range(32)) - set(b"\t\n\r\x1b")) + b"\x7f"
TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z"
CONTINUATION = re.compile(rf"\n{TIME} [0-9a-f]{{2}}[OE]\+")
# Viewers colour whole lines. Only the runner's timestamp is followed by a space and not by a colour code.
COLOUR_FIRST = rf"(?:\x1b\[[\d;]*+[mK])++(?={TIME} )"
# GitLab, then GitHub (with the job and step columns that `gh run view --log` adds), then Jenkins.
PREFIX = re.compile(
    rf"\n(?:{COLOUR_FIRST})?"
    rf"(?:{TIME} [0-9a-f]{{2}}[OE][ +]|(?:[^\t\n]{{1,200}}+\t[^\t\n]{{1,200}}+\t)?{TIME} ?|\[{TIME}\] )"
)
ANSI = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x1b\n]{0,2000}+\x1b\\|[()][0-9A-Z]|[@-_=>78])?")
FRAMING = [
    (re.compile(source), replacement)
    for source, replacement in [
        (r"\x1b\[(?:\d\d?;){0,2}[39]1(?:;\d\d?)?m", RED),
        (r"\x1b\[32;1m\$ ", f"{COMMAND}$ "),
        (r"travis_time:start:\w+\s{0,2}(?:\x1b\[0K)?\$ ", f"\n{COMMAND}$ "),
        (r"travis_(?:time|fold):(?:start|end):\S*\r?", ""),
        (r"section_start:\d+:([\w.-]+)(?:\[[^\]\n]{0,99}\])?\r?", rf"\n{SECTION}\1\n"),
        (r"section_end:\d+:[\w.-]+\r?", ""),
        (r"##\[group\](?=Run )", COMMAND),
        (r"##\[error\]", ERROR),
        (r"##\[endgroup\]", END),
        (r"##\[warning\]", "Warning: "),
        (r"##\[(?:group|command|section|notice|debug)\]", ""),
    ]
]
SECTION_LINE = re.compile(rf"\n{SECTION}.*\n")


def clean(log: bytes) -> str:
    """The whole log as a person would have seen it. Secrets are not redacted."""
    log = with_line_feeds(log)
    pieces = (marked(log[start:end]) for start, end in chunks(log))
    return "".join(SECTION_LINE.sub("", piece).translate(UNMARK) for piece in pieces)


def with_line_feeds(log: bytes) -> bytes:
    """A carriage return overwrites its line, unless it is the only line ending that the log has."""
    return log if b"\n" in log else log.replace(b"\r", b"\n")


def chunks(log: bytes) -> Iterator[tuple[int, int]]:
    """Spans of bounded size that end with a line where they can."""
    start = 0
    while start < len(log):
        end = log.find(b"\n", start + CHUNK, start + 2 * CHUNK) + 1 or start + 2 * CHUNK
        yield start, min(end, len(log))
        start = end


def marked(piece: bytes) -> str:
    """Clean text, with marks where the runner's framing said something."""
    text = "\n" + piece.translate(None, CONTROLS).decode(errors="replace").replace("\ufeff", "")
    text = PREFIX.sub("\n", CONTINUATION.sub("", text))[1:]
    for framing, replacement in FRAMING:
        text = framing.sub(replacement, text)
    text = ANSI.sub("", text).replace("\r\n", "\n")
    if "\r" in text:
        text = "\n".join(_settled(line) if "\r" in line else line for line in text.split("\n"))
    return text


def _settled(line: str) -> str:
    """Drop overwritten progress. Other overwritten text stays, as it may be an error."""
    *earlier, last = [frame for frame in line.split("\r") if frame.strip(MARKS + " ")] or [""]
    progress = patterns("progress").floating
    kept = [frame for frame in dict.fromkeys(earlier) if frame != last and not progress.search(frame)]
    return PREFIX.sub("\n", "\n".join([*kept, last]))
