"""Damaging a sample at random, and stretching part of it."""

import re
from collections.abc import Sequence
from random import Random

ODD = (
    *(char.encode() for char in "\0\t\n\r \x0b\x0c\x1b\x1c\x7f\x85\xa0\u2028\ufeff\u200b"),
    *(char.encode() for char in "\u202e\u0130\xb2\u0663👍"),
    *(char.encode() for char in "\"'`\\{}[]()<>*_#:,.-+=@$%&|/!?~;"),
    *(b"\xff", b"\xc3", b"\r\n", b"\n\n", b"```", b"{{", b"}}", b"<!--", b"\\ud800", b"\\u0000", b"\x1b["),
    *(b"null", b"true", b"[]", b"{}", b'""', b"0", b"-1", b"1e999", b"NaN", b".inf", b"9" * 30, b"9" * 5000),
)
TOKEN = re.compile(rb'"[^"\n]*"|\w+|\s+|.', re.DOTALL)


def damaged(samples: Sequence[bytes], random: Random) -> bytes:
    tokens = TOKEN.findall(random.choice(samples))
    for _ in range(random.choice((1, 1, 2, 3, 8))):
        start = random.randrange(len(tokens) + 1)
        other = TOKEN.findall(random.choice(samples))
        borrowed = other[random.randrange(len(other)) :][: random.choice((1, 3, 20))]
        replacement = random.choice(([], borrowed, [random.choice(ODD)], [random.choice(ODD)]))
        tokens[start : start + random.choice((0, 1, 1, 1, 4, 30))] = replacement
    return b"".join(tokens)


def stretchable(samples: Sequence[bytes], random: Random) -> tuple[bytes, bytes, bytes]:
    """A start, a part to repeat and an end. Long runs are what makes a pattern backtrack."""
    tokens = TOKEN.findall(random.choice(samples))
    start = random.randrange(len(tokens))
    own = b"".join(tokens[start : start + random.choice((1, 1, 2, 3, 6, 15))])
    part = random.choice((own, own, random.choice(ODD), random.choice(ODD) + random.choice(ODD), b" "))
    end = random.choice((b"", b"x", b"".join(tokens[start:])))
    return b"".join(tokens[:start]), part, end
