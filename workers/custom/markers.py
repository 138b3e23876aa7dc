"""The words by which an agent says how its turn went."""

import re
from dataclasses import dataclass

import regex

from pipeline_worker.errors import NeedsPerson

SEARCH_SECONDS = 2
MAX_PATTERN_CHARS = 1000
MAX_REPEAT = 1000
EMOJI_STYLE = "\ufe0f"
"""Models print ✔ with and without it."""
# Between a negation and what it negates: spaces, emphasis and emoji, but not the end of a clause.
GAP = r"[^\w\n.,;:!?]+"
NEGATED = re.compile(
    rf"(?:\b(?:not|never|cannot)|n['\u2019]t)"
    rf"(?:{GAP}(?:yet|quite|fully|really|completely|entirely|all|be|been|say|print))*{GAP}\Z",
    re.IGNORECASE,
)
LOOK_BACK = 60


@dataclass(frozen=True)
class Marker:
    pattern: str
    is_regex: bool = False

    @property
    def request(self) -> str:
        how = "text that matches this regular expression" if self.is_regex else "exactly"
        return f"print {how}: {self.pattern}"

    def is_in(self, text: str) -> bool:
        """A plain marker counts as whole words, and not where it is negated. A regex says for itself."""
        if self.is_regex:
            try:
                return bool(regex.search(self.pattern, text, regex.MULTILINE, timeout=SEARCH_SECONDS))
            except TimeoutError:
                raise NeedsPerson(
                    f"The pattern `{self.pattern}` took over {SEARCH_SECONDS} seconds. Simplify it."
                ) from None
        words, text = self.pattern.replace(EMOJI_STYLE, "").strip(), text.replace(EMOJI_STYLE, "")
        # An underscore joins words, except as Markdown's emphasis.
        start = r"(?<![^\W_])(?<![^\W_]_)" * words[:1].isalnum()
        end = r"(?![^\W_]|_[^\W_])" * words[-1:].isalnum()
        return any(
            not NEGATED.search(text, max(found.start() - LOOK_BACK, 0), found.start())
            for found in re.finditer(start + re.escape(words) + end, text)
        )


def check_pattern(pattern: str, is_regex: bool) -> str:
    """Raises `ValueError`, as pydantic's validators do."""
    if not pattern.replace(EMOJI_STYLE, "").strip() or len(pattern) > MAX_PATTERN_CHARS:
        raise ValueError(f"give it 1 to {MAX_PATTERN_CHARS:,} characters")
    if not is_regex:
        return pattern.strip()
    # The library writes each counted repeat out as it compiles.
    repeats = 1
    for count in re.findall(r"\)\{(\d{1,9})", pattern) + re.findall(r"[^)]\{(\d{1,9})", pattern)[:1]:
        repeats *= max(int(count), 1)
    if repeats > 100 * MAX_REPEAT or any(int(n) > MAX_REPEAT for n in re.findall(r"\{(\d+)", pattern)):
        raise ValueError(f"it repeats something over {MAX_REPEAT:,} times. Use `+` instead")
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(
            f"it is not a regular expression ({error}). Mend it, or set `use_regex: false` for plain text"
        ) from None
    return pattern


def instructions(success: Marker | None, more: Marker | None) -> list[str]:
    """The lines that follow a prompt."""
    lines = [f"When you complete this task successfully, {success.request}"] if success else []
    lines += [f"If you need more work on this task, {more.request}"] if more else []
    return [f"--- IMPORTANT: {line}" for line in lines[:1]] + lines[1:]
