from typing import Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict, Field

from pipeline_worker.errors import BadInput
from pipeline_worker.yamlfile import MAX_BYTES, Document, load_yaml


class Step(BaseModel):
    model_config = ConfigDict(extra="forbid")
    id: str
    arguments: dict[str, Any] = Field({}, alias="with")
    next: str | dict[str, str] = "done"
    max_visits: int = Field(1, ge=1)


class Flow(BaseModel):
    model_config = ConfigDict(extra="forbid")
    name: str = "unnamed"
    mode: Literal["push", "suggest", "off"] = "push"
    steps: list[Step] = []


CLEAN = """\
name: café
mode: off
steps:
  - id: lint
    with: {text: "a"}
  - id: test
    with:
      script: |
        one
        two
    next:
      passed: done
"""


def load(text):
    return load_yaml(Flow, text if isinstance(text, bytes) else text.encode(), "flow.yml")


def complaint(text):
    with pytest.raises(BadInput) as caught:
        load(text)
    return str(caught.value)


@pytest.mark.parametrize(
    "saved",
    ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), f"\n\n---\n{CLEAN}\n\n", CLEAN.rstrip(), CLEAN + "---\n"],
)
def test_a_file_means_the_same_however_it_was_saved(saved):
    assert load(saved) == load(CLEAN)
    assert load(saved).steps[1].arguments == {"script": "one\ntwo\n"}


@pytest.mark.parametrize("text", ["", "\n", "# nothing yet\n", "---\n", "\ufeff", "steps:\n#  - id: a\n"])
def test_nothing_gives_the_defaults(text):
    assert load(text) == Flow()


@pytest.mark.parametrize("typed", ["3.10", "007", "true", "2027-01-02", "1e3", "no", "="])
def test_text_stays_as_it_was_typed(typed):
    assert load(f"name: {typed}").name == typed


def test_anchors_and_merges_work():
    flow = load("steps:\n  - &a {id: a, max_visits: 3}\n  - id: b\n    <<: *a\n")
    assert [(step.id, step.max_visits) for step in flow.steps] == [("a", 3), ("b", 3)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\nstep: []", "2: `step` is not a known key. Did you mean `steps`?"),
        ("steps:\n  - id: a\n    wiht: {}", "3: `steps[0].wiht` is not a known key. Did you mean `with`?"),
        ("steps:\n  - Id: a", "2: `steps[0].Id` is not a known key. Did you mean `id`?"),
        ("zzz:", "1: `zzz` is not a known key. Remove it, or use one of: name, mode, steps."),
        ("\nmode: sugest", "2: `mode` must be 'push', 'suggest' or 'off'. Did you mean `suggest`?"),
        ("mode: false", "1: `mode` must be 'push', 'suggest' or 'off'. Did you mean `off`?"),
        ("steps:\n  - id: a\n  - next: b", "3: `steps[1].id` is required"),
        ("steps:\n  - id: a\n    max_visits: 0", "3: `steps[0].max_visits` must be greater than or equal"),
        ("steps:\n  - id: a\n    next:\n      ok: [b]", "4: `steps[0].next.ok` must be text"),
        ("steps: lint", "1: `steps` must be a list"),
        ("- a", "1: the file must hold `key: value` pairs"),
        ("name: a\nmode: off\nname: b", "3: `name` is already set on line 1"),
        ("steps:\n\t- id: a", "2: YAML does not allow a tab here"),
        ("name:\xa0a\nmode: off", "1: there is a no-break space"),
        ("name: a\n...\n%YAML 1.7\n---\n", " not valid YAML"),
        pytest.param("steps: [" + "a," * 100_000, " there are more than 10,000 keys and values", id="many"),
        ("name: 'a\nmode: off\n", "1: not valid YAML"),
        ("mode: off\nname: a: b", "2: not valid YAML"),
        ("name: *.py", "1: a value that starts with * is an alias"),
        ("name: !!python/name:os.system", "1: a value that starts with ! is a YAML tag"),
        ("name: {{ value }}", "1: a key must be plain text"),
        ("name: a\n---\nname: b", "3: a second YAML document"),
        ("name: !!int a", "1: this value cannot be read"),
        ("<<: a", "1: `<<` needs an alias"),
        ("\nname: café".encode("latin-1"), "2: the file is not UTF-8"),
        ("name: a".encode("utf-16"), "1: the file is not UTF-8"),
        ("\nname: \0", "2: there is a control character"),
        ("name: &a [*a]", "1: values are nested more than 50 deep"),
        pytest.param("name: " + "[" * 100_000, "1: values are nested more than 50 deep", id="deep"),
        pytest.param("#" * (MAX_BYTES + 1), " the file is larger than 256 KiB", id="large"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_remedy(text, message):
    assert complaint(text).startswith(f"flow.yml:{message}")


def test_an_alias_bomb_is_refused():
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 30)]
    assert "once aliases are expanded" in complaint("\n".join(["k0: &k0 x", *levels]))


@pytest.mark.parametrize(
    "value", ["*hunter2", "!hunter2", "!hunter2!x y", "'hunter2", "[hunter2]", "hunter2"]
)
def test_no_message_quotes_a_value(value):
    assert "hunter2" not in complaint(f"mode: {value}")


def test_callers_can_place_their_own_errors():
    content = CLEAN.encode()
    assert (
        str(Document(content, "flow.yml").mistake(("steps", 1, "next", "passed"), "no")) == "flow.yml:12: no"
    )
    assert str(Document(content, "flow.yml").mistake(("steps", 0, "next"), "no")) == "flow.yml:4: no"
    assert str(Document(b"", "flow.yml").mistake(("steps",), "no")) == "flow.yml:1: no"


PIECES = [*"\n\t\r:-[]{},'\"#|>?~\\%", ": ", "- ", "  ", "name", "steps", "id", "&a ", "*a", "<<", "!!int "]
PIECES += ["---", "0x", "0o", "_", "1", ".", "%YAML 1.7\n", "\\UFFFFFFFF", "!!bool ", "!!map "]


@given(st.binary() | st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_file_is_read_or_refused_by_name(content):
    try:
        outcome = load(content)
    except BadInput as error:
        outcome = str(error)
    assert isinstance(outcome, Flow) or outcome.startswith("flow.yml:")
