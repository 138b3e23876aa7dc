"""Tokens are put together at run time, so that scanners do not flag this file."""

import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline_worker.text.secrets import find_secrets, redact

NOISE = "q7Zr2LmK9vTb4XcW8nHd3JfY6sPg5AeU1oRi" * 4
KEY_LINE = NOISE[:64]
DASHES = "-" * 5
BEGIN, END = (f"{DASHES}{edge} RSA PRIVATE KEY{DASHES}" for edge in ("BEGIN", "END"))
TOKENS = [
    ("GitHub token", "gh" + "p_" + NOISE[:36]),
    ("GitHub token", "gh" + "s_" + NOISE[:36]),
    ("GitHub token", "gh" + "s_12345_" + f"{NOISE[:30]}.{NOISE[:40]}.{NOISE[:50]}"),
    ("GitHub token", "github" + "_pat_" + NOISE[:22] + "_" + NOISE[:59]),
    ("GitLab token", "gl" + "pat-" + NOISE[:20]),
    ("GitLab token", "gl" + "pat-" + NOISE[:30] + ".01." + NOISE[:9]),
    ("model API key", "sk-" + "ant-api03-" + NOISE[:80]),
    ("model API key", "sk-" + NOISE[:48]),
    ("AWS access key", "AK" + "IA" + NOISE[:16].upper()),
    ("Google API key", "AI" + "za" + NOISE[:35]),
    ("Slack token", "xo" + "xb-1234567890-" + NOISE[:24]),
    ("Stripe key", "sk_" + "live_" + NOISE[:24]),
    ("npm token", "np" + "m_" + NOISE[:36]),
    ("JSON web token", ".".join(["ey" + "J" + NOISE[:20], "ey" + "J" + NOISE[:30], NOISE[:43]])),
]


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
@pytest.mark.parametrize("frame", ["{}", 'key="{}",', "a\\n{} b", "\x1b[31m{}\x1b[0m", "user%3A{}"])
def test_a_token_is_named_and_removed_whole(kind, token, frame):
    assert find_secrets(frame.format(token)) == [kind]
    assert redact(frame.format(token)) == frame.format("[redacted]")


@pytest.mark.parametrize("joint", ["\n", "\r\n", "\\n", "\n2031-01-02T03:04:05.678Z ", '" +\n  "'])
def test_a_private_key_goes_however_its_lines_are_joined(joint):
    key = joint.join([BEGIN, KEY_LINE, KEY_LINE, "c2hvcnQ=", END])

    assert redact(f"before {key} after") == "before [redacted] after"


def test_a_private_key_that_was_cut_short_goes_too():
    assert redact(f"{BEGIN}\n{KEY_LINE}\n{KEY_LINE}\nJob failed") == "[redacted]\nJob failed"


def test_a_password_in_an_address_goes_and_the_address_stays():
    text = "cloning https://ci:" + NOISE[:12] + "@git.acme.io/a.git"

    assert redact(text) == "cloning https://ci:[redacted]@git.acme.io/a.git"
    assert find_secrets(text) == ["password in a URL"]


def test_a_local_password_is_hidden_but_raises_no_alarm():
    text = "redis://:" + NOISE[:12] + "@localhost:6379"

    assert (redact(text), find_secrets(text)) == ("redis://:[redacted]@localhost:6379", [])


@pytest.mark.parametrize(
    "text",
    [
        "task-" + NOISE[:40],
        "commit " + "0123456789abcdef" * 4,
        "postgres://postgres:postgres@db.acme.io/app",
        "https://oauth2:${TOKEN}@gitlab.com/a.git",
        "https://user:password@acme.io",
        "http://acme.io:8080/@scope/name",
        "ssh://git@github.com:22/a",
        "AK" + "IAIOSFODNN7EXAMPLE",
        "gh" + "p_" + "x" * 36,
        "Bearer authentication_is_required_for_this",
        f'if text.startswith("{BEGIN}"):',
        "npm_config_registry npm_package_dependencies_left_pad_version",
    ],
)
def test_look_alikes_are_left_alone(text):
    assert (redact(text), find_secrets(text)) == (text, [])


@given(st.text(min_size=12, max_size=40).filter(lambda text: len(text.strip()) >= 12), st.integers(0, 5))
def test_a_known_value_is_found_in_its_usual_encodings(value, offset):
    value = value.strip()
    basic = base64.b64encode(b"u" * offset + value.encode() + b"tail").decode()

    for spelling in (value, quote(value, safe=""), json.dumps(value), basic):
        assert "configured secret" in find_secrets(f"<{spelling}>", [value])
        assert spelling not in redact(f"<{spelling}>", [value])


def test_overlapping_secrets_leave_no_piece():
    assert redact("x alpha-123-omega y", ["alpha-123", "123-omega"]) == "x [redacted] y"


def test_empty_and_very_short_values_do_not_ruin_the_text():
    assert redact("a test of it", ["", " ", "a", "test"]) == "a test of it"
