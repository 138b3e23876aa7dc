"""Reading and validating workflow files."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from pipeline_worker.engine.diagram import mermaid
from pipeline_worker.errors import BadInput
from tests.workflows.files import load, steps
from workers.catalogue import bundled
from workers.custom.format import UserStep, schema_text
from workers.custom.markers import Marker
from workers.custom.starting import assignments, words_of
from workers.custom.templates import fill

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "examples/workflows").glob("*.yml"))
MANUAL = ROOT / "docs/workflows.md"
A = "{id: a, prompt: Go}"


def fits_schema(text):
    jsonschema.validate(YAML(typ="safe").load(text), json.loads(schema_text()))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_is_valid_however_it_was_saved(path):
    text = path.read_text()
    fits_schema(text)

    assert load(text).workflow == load("\ufeff\r\n" + text.replace("\n", "\r\n")).workflow


def test_the_manuals_examples_are_valid_and_its_actions_are_as_it_says():
    page = MANUAL.read_text()
    examples = re.findall(r"```yaml\n# (?:\S+/)?([\w-]+)\.yml\n(.*?)```", page, re.DOTALL)

    assert examples
    for name, text in examples:
        load(text, name)
        fits_schema(text)
    for name, outcomes in re.findall(r"(?m)^\| `([\w-]+)` \|[^|]*\| (\*\*[^|]*) \|", page):
        assert tuple(outcomes.replace("*", "").split(", ")) == bundled().actions[name].outcomes


@pytest.mark.parametrize("name", [one for one in bundled().texts if bundled().is_replaceable(one)])
def test_a_copy_of_a_bundled_workflow_can_replace_it(name):
    own, usual = load(bundled().texts[name], name).workflow, bundled().workflows[name]

    assert mermaid(own) == mermaid(usual)
    assert not usual.report or (own.report, own.long) == (usual.report, usual.long)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1: `steps` is required"),
        (steps("{id: a, promt: Go}"), ":3: `steps[0].promt` is not a known key. Did you mean `prompt`?"),
        (steps("{id: a}"), ":3: `a` does nothing"),
        (steps(A, A), ":4: the id `a` is taken"),
        (
            steps("{id: plan, prompt: Go, depends_on: [plna]}"),
            ":3: there is no step `plna`. Did you mean `plan`?",
        ),
        (
            steps(A, "{id: b, prompt: Go, termination: {on_success: z}}"),
            ":4: there is no step `z`. Choose from a, b",
        ),
        (steps("{id: a, prompt: Go, continuation: {pattern: X, action: route}}"), "needs a `target`"),
        (
            steps("{id: a, prompt: Go, depends_on: b}", "{id: b, prompt: Go, depends_on: a}"),
            "cycle: a → b → a",
        ),
        (steps("{id: a, prompt: Go, on_success: b}", "{id: b, prompt: Go, on_success: a}"), "has no end"),
        (steps(A, "{id: t, run: x, next: {failed: a}}"), "the loop a → t → a has no end"),
        (steps("{id: a, prompt: Go, termination: {success_pattern: '(', use_regex: true}}"), "not a regular"),
        (steps("{id: a, prompt: Go, continuation: {pattern: '(a{999}){999}', use_regex: true}}"), "repeats"),
        (steps("{id: a, prompt: Go, termination: {success_pattern: ' '}}"), "1 to 1,000 characters"),
        (
            steps("id: a\n    prompt: |\n      One\n      {{ featur }}", head="variables: {feature: x}"),
            ":6: there is no placeholder `featur`. Did you mean `feature`?",
        ),
        (steps(A, "{id: b, prompt: '{{ steps.a.outptu }}'}"), "Did you mean `steps.a.output`?"),
        (steps("{id: a, run: 'echo {{ my-name }}'}", head="variables: {my-name: x}"), 'Write "$PW_MY_NAME"'),
        (steps(A, "{id: b, uses: shell, with: {run: 'echo {{ steps.a.output }}'}}"), "Add `env:"),
        (steps("{id: a, prompt: Go, model: '{{ m }}'}", head="variables: {m: x}"), "takes no placeholders"),
        (steps("{id: a, run: x, model: m}"), "`model` does not go with"),
        (steps("{id: a, uses: gate, allow_parallel: true}"), "can run in parallel"),
        (steps("{id: a, uses: gaet}"), "Did you mean `gate`?"),
        (steps("{id: a, uses: push}"), "as in `next: {withheld: failed, nothing: failed}`"),
        (steps("{id: a, each: Portoin, steps: [{id: b, run: x}]}"), "Did you mean `Portion`?"),
        (steps("{id: a, each: Portion, steps: [{id: b, include: fix}]}"), "`push` cannot run inside `each`"),
        (steps("{id: a, uses: squash-commits}"), "there is no action `squash-commits`"),
        (steps("{id: a, include: land}"), "there is no workflow `land`"),
        (steps("{id: a, include: flow}"), "would include itself"),
        (steps(A, head="report: push"), ":1: there is no report `push`"),
        (steps(A, head="report: ''"), "there is no report"),
        (steps(A, head="on: {events: [push]}"), "Did you mean `pushed`?"),
        (steps(A, head="variables: {readme: {pth: x}}"), "Did you mean `path`?"),
        ("#" * (1 << 21), "larger than 1,024 KiB"),
    ],
    ids=lambda value: value[-40:],
)
def test_a_mistake_is_given_its_file_line_and_remedy(text, message):
    with pytest.raises(BadInput) as refusal:
        load(text)

    assert str(refusal.value).startswith("flow.yml:")
    assert message in str(refusal.value)


def test_includes_cannot_multiply_without_bound():
    def ten(name):
        return steps(*(f"{{id: s{n}, include: {name}}}" for n in range(10)))

    with pytest.raises(BadInput, match="more than 2,000 steps"):
        load(ten("b"), b=ten("c"), c=ten("d"), d=ten("review"))


def test_what_the_promises_rest_on_cannot_be_replaced_or_given_more_money():
    with pytest.raises(BadInput, match="cannot be replaced"):
        load(steps(A), "withdraw-approval")
    with pytest.raises(BadInput, match="keeps its smaller limits"):
        load(steps(A, head="long: true"), "fix-ci")


def test_variables_keep_what_was_typed_and_are_checked():
    text = steps(A, head="version: 1.0\nvariables: {python: 3.10, on: yes, who: , doc: {path: a.md}}")
    definition = load(text)

    values = definition.variables({"who": "me", "doc": "b.md"}).values
    assert values == {"python": "3.10", "on": "yes", "who": "me", "doc": "b.md"}
    with pytest.raises(BadInput, match="Give `who=VALUE`"):
        definition.variables({})
    with pytest.raises(BadInput, match="Did you mean `python`"):
        definition.variables({"pyton": "3"})


@pytest.mark.parametrize(
    "text", ["DONE", "All DONE.", "**DONE**", "_DONE_", "It did not fail. DONE", "not\nDONE"]
)
def test_a_marker_is_found(text):
    assert Marker("DONE").is_in(text)


@pytest.mark.parametrize(
    "text", ["NOT DONE", "not yet DONE", "It isn't **DONE**", "UNDONE", "NOT_DONE", "DONE_LATER", "done", ""]
)
def test_a_marker_is_not_found_where_it_is_not_meant(text):
    assert not Marker("DONE").is_in(text)


def test_markers_with_emoji_and_regexes():
    assert Marker("✔\ufe0f OK").is_in("✔ OK")
    assert not Marker("✅ APPROVED").is_in("NOT ✅ APPROVED")
    assert Marker(r"^score: \d+$", is_regex=True).is_in("so\nscore: 10\nbye")


@given(st.text(), st.sampled_from(["{{ b }}", "{{a}}", "\\{{ b }}", "\\1", ""]))
def test_inserted_text_is_never_expanded_again(text, tail):
    assert fill("<{{ a }}>", {"a": text + tail, "b": "no"}) == f"<{text}{tail}>"


def test_other_tools_braces_are_left_alone():
    prompt = "${{ github.sha }} style={{color: 'red'}} \\{{ name }}"
    load(steps(f"id: a\n    prompt: |\n      {prompt}"))

    assert fill(prompt, {"name": "x"}) == prompt.replace("\\", "")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('a=1 b="two words"', {"a": "1", "b": "two words"}),
        ("a=“two words” b='and more' c=don't", {"a": "two words", "b": "and more", "c": "don't"}),
        ("a=x=y\nb=C:\\dir#1\n\nThanks, all", {"a": "x=y", "b": "C:\\dir#1"}),
    ],
)
def test_values_in_a_comment(text, values):
    assert assignments(words_of(text)) == values


VALUE = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 5)
    | st.sampled_from(["a", "done", "shell", "{{ x }}", "review", ""]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["id", "run", "pattern", "failed", "target", "prompt"]), inner, max_size=2
        )
    ),
    max_leaves=4,
)
STEP = st.dictionaries(st.sampled_from([*UserStep.model_fields, "with"]), VALUE, max_size=3)


@given(st.lists(STEP, max_size=2))
def test_any_file_loads_or_is_refused_with_a_line(shapes):
    text = json.dumps(
        {"steps": [{"id": "a", "prompt": "Go"}, *({"id": "b"} | one for one in shapes)]}, indent=1
    )
    try:
        result = mermaid(load(text).workflow)
    except BadInput as refusal:
        result = str(refusal)

    assert re.match(r"flowchart TD\n|flow\.yml:\d+: ", result)
