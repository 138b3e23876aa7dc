"""Finding and removing secrets: the values that we hold, and the shapes of well-known credentials."""

import base64
import json
import re
from collections.abc import Collection, Iterator
from functools import cache
from urllib.parse import quote, quote_plus

REDACTED = "[redacted]"
KNOWN = "configured secret"

# Kind, literal start, rest. `re` scans several times faster for a pattern that starts with a literal.
# Where there is a group named `value`, only that is secret.
SHAPES = (
    ("GitHub token", "gh", r"[pousr]_[A-Za-z0-9]{20}[\w-]*(?:\.[\w-]{10,})*|s_\d+_[\w.-]{36,}"),
    ("GitHub token", "github_pat_", r"\w{22,}"),
    (
        "GitLab token",
        "gl",
        r"(?:pat|dt|rtr?|cbt|ptt|ft|imt|agent|soat|oas|ffct|wt)-[\w-]{20,}(?:\.\w\w\.\w{9}|\.\w{9})?",
    ),
    ("GitLab token", "GR1348941", r"[\w-]{20,}"),
    ("model API key", "sk-", r"(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{32,}"),
    ("AWS access key", "A", r"[KS]IA[A-Z0-9]{16}\b"),
    ("AWS secret key", "SECRET_ACCESS_KEY", r"""["' ]{0,3}[=:]["' ]{0,3}(?P<value>[\w/+]{40})(?![\w/+])"""),
    ("AWS secret key", "secret_access_key", r"""["' ]{0,3}[=:]["' ]{0,3}(?P<value>[\w/+]{40})(?![\w/+])"""),
    ("Azure storage key", "AccountKey=", r"(?P<value>[A-Za-z0-9/+]{86}==)"),
    ("Google API key", "AIza", r"[\w-]{35}(?![\w-])"),
    ("Google token", "ya29.", r"[\w.-]{50,}"),
    ("Slack token", "xox", r"[abeprs]-\d+-[A-Za-z0-9-]{10,}"),
    ("Slack webhook", "hooks.slack.com/services/", r"(?P<value>T\w{1,20}/B\w{1,20}/\w{20,})"),
    ("Stripe key", "sk_live_", r"[A-Za-z0-9]{20,}"),
    ("SendGrid key", "SG.", r"[\w-]{22}\.[\w-]{43}"),
    ("npm token", "npm_", r"[A-Za-z0-9]{36}\b"),
    ("PyPI token", "pypi-AgE", r"[\w-]{50,}"),
    ("Hugging Face token", "hf_", r"[A-Za-z0-9]{34}\b"),
    ("Docker token", "dckr_pat_", r"[\w-]{20,}"),
    ("JSON web token", "eyJ", r"[\w-]{10,500}+\.eyJ[\w-]{10,}+\.[\w-]{20,}"),
    ("authorization header", "Bearer ", r"(?P<value>(?=[\w.~+/-]{0,60}\d)[\w.~+/-]{24,}=*)"),
    ("authorization header", "Authorization: ", r"(?:[Bb]asic|token) (?P<value>[\w+/]{20,}=*)"),
    ("authorization header", "AUTHORIZATION: ", r"(?:[Bb]asic|bearer) (?P<value>[\w+/]{20,}=*)"),
)
URL_PASSWORD = r"""://(?P<user>[^\s/:@"'<>]{0,200}+):(?P<value>[^\s/@"'<>]{1,2000}+)@(?P<host>[\w.-]+|\[)"""
# Between a key's lines there may be escapes, quotes, or a log's timestamps.
# Atomic groups, as Python before 3.11.5 misreads a possessive repeat of a group.
PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?>(?:(?:(?!-----)[\s\S]){0,200}?[A-Za-z0-9+/]{40,}+=*)+)"
    r"(?:(?:(?!-----)[\s\S]){0,200}-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?"
)
PLACEHOLDER = r"EXAMPLE|(?i:x{8}|your[_-]|placeholder)|0{16}"
STAND_IN_PASSWORD = (
    r"(?i)[$%{\[(#].*|.*(?:\$[{(]|\{\{).*|[*x.]+|\d{1,6}|.{1,3}|\w*(?:password|passwd|secret|token)|"
    r"pass|test\w*|guest|admin|root|postgres|changeme|example|dummy|x-oauth-basic"
)
STAND_IN_HOST = r"[\w-]+|127\.0\.0\.1|(?:.*\.)?(?:example(?:\.\w+)?|test|invalid|localhost)"


def redact(text: str, known: Collection[str] = ()) -> str:
    """`text` with each secret replaced by `[redacted]`."""
    return _masked(text, _secrets(text, known))


def mask_known(text: str, known: Collection[str]) -> str:
    """Only the values that we hold. Pages can mask the well-known shapes, but are never told these."""
    return _masked(text, _known(text, known))


def _masked(text: str, secrets: Iterator[tuple[int, int, str | None]]) -> str:
    parts: list[str] = []
    done = 0
    for start, end, _ in sorted(secrets, key=lambda found: found[0]):
        if start >= done:
            parts += (text[done:start], REDACTED)
        done = max(done, end)
    return "".join([*parts, text[done:]])


def find_secrets(text: str, known: Collection[str] = ()) -> list[str]:
    """The kinds of secret in `text`, never their values.

    A password for a local or example host is not reported, though `redact` hides it.
    """
    return list(dict.fromkeys(kind for _, _, kind in locate_secrets(text, known)))


def locate_secrets(text: str, known: Collection[str] = ()) -> list[tuple[int, int, str]]:
    """The start, end and kind of each secret that `find_secrets` reports, in order."""
    return sorted((start, end, kind) for start, end, kind in _secrets(text, known) if kind)


def _known(text: str, known: Collection[str]) -> Iterator[tuple[int, int, str | None]]:
    for spelling in {spelling for value in known for spelling in _spellings(value.strip())}:
        start = text.find(spelling)
        while start >= 0:
            yield start, start + len(spelling), KNOWN
            start = text.find(spelling, start + len(spelling))


def _secrets(text: str, known: Collection[str]) -> Iterator[tuple[int, int, str | None]]:
    yield from _known(text, known)
    for kind, shape in _shapes():
        for match in shape.finditer(text):
            if not re.search(PLACEHOLDER, match[0]):
                yield *match.span(match.lastgroup or 0), kind
    for match in re.finditer(PRIVATE_KEY, text):
        yield *match.span(), "private key"
    for match in re.finditer(URL_PASSWORD, text):
        if match["value"] != match["user"] and not re.fullmatch(STAND_IN_PASSWORD, match["value"]):
            local = re.fullmatch(STAND_IN_HOST, match["host"])
            yield *match.span("value"), None if local else "password in a URL"


@cache
def _shapes() -> list[tuple[str, re.Pattern[str]]]:
    shapes = []
    for kind, start, rest in SHAPES:
        literal = re.escape(start)
        # A token starts a word, or follows an escape such as \n, %3A or a colour code.
        before = (r"(?<![A-Za-z0-9]{})", r"(?<=\\[nrt]{})", r"(?<=%\w\w{})", r"(?<=[\d\[]m{})")
        boundary = "|".join(look.format(literal) for look in before)
        shapes.append((kind, re.compile(f"{literal}(?:{boundary})(?:{rest})", re.ASCII)))
    return shapes


def _spellings(value: str) -> set[str]:
    # Hiding a short word everywhere would ruin the text, and give the word away.
    if len(value) < (8 if value.isalpha() else 6) or value in REDACTED:
        return set()
    raw = value.encode(errors="replace")
    spellings = {value, quote(raw), quote(raw, safe=""), quote_plus(raw), json.dumps(value)[1:-1]}
    spellings.update(line for line in value.split() if len(line) >= 40)
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        spellings.add(encode(raw).decode())
        # Inside a longer encoded text, such as `user:token`, the value starts at any of three offsets.
        for offset in range(3):
            encoded = encode(bytes(offset) + raw).decode()
            spellings.add(encoded[(offset * 8 + 5) // 6 : (offset + len(raw)) * 8 // 6])
    return spellings
