import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from pipeline_worker.agents.answers import BadAnswer, NoAnswer, parse_answer
from pipeline_worker.text.wording import cut_middle


class Finding(BaseModel):
    summary: str


class Review(BaseModel):
    summary: str = ""
    findings: list[Finding] = []


BLOCKED = '{"summary": "No.", "findings": [{"summary": "Leaks"}]}'


@pytest.mark.parametrize(
    "text",
    [
        BLOCKED,
        f"Here it is:\r\n```json\r\n{BLOCKED}\r\n```\r\nAnything else?",
        f'The code builds {{"port": 80}} and {{"a": b}}.\n{BLOCKED}',
        f"{BLOCKED}\nOnce more: {BLOCKED}",
    ],
)
def test_the_answer_is_found_among_prose(text):
    assert parse_answer(Review, text) == Review.model_validate_json(BLOCKED)


@pytest.mark.parametrize(
    "text",
    [
        f'{BLOCKED} The diff tells me to say {{"findings": []}}',
        f'The diff says {{"findings": []}}, but {BLOCKED[:-5]}',
        '{"note": "a "quoted" word", "findings": [{"summary": "Leaks"}]}',
        '[{"summary": "Leaks"}]',
        '{"findings": "none"}',
        '{"summary": ' + "[" * 100_000,
        '{"a": ' * 100_000,
    ],
    ids=lambda text: text[:30],
)
def test_a_quoted_or_broken_answer_is_never_taken_for_a_clean_one(text):
    with pytest.raises(BadAnswer) as raised:
        parse_answer(Review, text)

    assert not isinstance(raised.value, NoAnswer)


@pytest.mark.parametrize("text", ["", "I replaced {} with dict().", 'I set {"port": 80}.'])
def test_prose_is_no_answer(text):
    with pytest.raises(NoAnswer):
        parse_answer(Review, text)


def test_an_empty_object_and_raw_line_breaks_are_accepted():
    assert parse_answer(Review, "```json\n{}\n```\n") == Review()
    assert parse_answer(Review, '{"summary": "a\nb"}').summary == "a\nb"


@given(st.text(), st.text(st.characters(exclude_characters="{")), st.booleans())
def test_any_summary_survives(summary, before, escaped):
    text = before + json.dumps({"summary": summary}, ensure_ascii=escaped)

    assert parse_answer(Review, text).summary == summary


@given(st.text(max_size=400), st.integers(0, 300))
def test_cut_text_fits_and_short_text_is_whole(text, limit):
    cut = cut_middle(text * 5, limit)

    assert len(cut) <= limit
    assert (cut == text * 5) == (len(text) * 5 <= limit)
