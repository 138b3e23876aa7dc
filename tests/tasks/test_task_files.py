"""Task files as people write them, and the order and reviewers that follow from them."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline_worker.errors import BadInput
from pipeline_worker.git.diff import FileDiff
from tests.tasks.scripts import task, task_file
from workers.tasks.ordering import next_wave, overlap
from workers.tasks.phrases import split_check
from workers.tasks.risk import swarm_for
from workers.tasks.taskfile import read_task_file
from workers.tasks.values import Task

EXAMPLES = Path(__file__).parents[2] / "examples/tasks"
INPUTS = "parent_branch: work\npr_title: feat: greet\npr_summary: Greets.\n"


def read(text, name="tasks.yml"):
    return read_task_file(text.encode(), name)


def refusal(text, name="tasks.yml"):
    with pytest.raises(BadInput) as caught:
        read(text, name)
    return str(caught.value)


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_the_examples_are_valid_and_say_the_same_however_they_are_saved(save):
    plans = [read(save(path.read_text()), path.name) for path in sorted(EXAMPLES.iterdir())]
    assert len(plans) == 2
    assert plans[0] == plans[1]
    assert [bool(one.manual) for one in plans[0].tasks] == [False, True, False]


def test_json_may_have_tabs_and_escapes():
    text = json.dumps(json.loads(task_file(pr_title="feat: 🎉")), indent="\t")
    assert read(text, "tasks.json").pr_title == "feat: 🎉"


@pytest.mark.parametrize("key", ["parent_branch", "pr_title", "pr_summary"])
def test_a_missing_input_is_refused(key):
    assert refusal(task_file(**{key: None})) == f"tasks.yml:1: `{key}` is required; add it."
    assert f"`{key}` is not valid: it is empty" in refusal(task_file(**{key: " "}))


@pytest.mark.parametrize("key", ["title", "surface", "output", "depends_on", "verify"])
def test_a_task_with_a_missing_field_is_refused(key):
    entry = {name: value for name, value in task("hello").items() if name != key}
    assert refusal(task_file(entry)) == f"tasks.yml:7: `tasks[0].{key}` is required; add it."


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        (
            [task("a", depends_on="Add bb"), task("b")],
            ":11: `depends_on` names “Add bb”, and there is no such",
        ),
        (
            [task("a"), task("b", depends_on="Add c"), task("c", depends_on=["Add b"])],
            ":18: these tasks wait for each other: “Add b” → “Add c” → “Add b”",
        ),
        ([task("a", depends_on="Add a")], ":11: these tasks wait for each other"),
        ([task("a"), task("A")], ":15: two tasks have the title"),
        ([task("a", surfaces="x")], "Did you mean `surface`?"),
        ([task(str(number)) for number in range(101)], "at most 100"),
    ],
)
def test_a_list_that_makes_no_sense_is_refused_with_its_line(tasks, message):
    assert message in refusal(task_file(*tasks))


@pytest.mark.parametrize(
    "blocks",
    [
        "### 1. One, two\nSurface: a/\nOutput: x\nDepends-on: None\nVerify: make a\n\nA remark.\n\n"
        "### 2. Three\nSurface: b/, c/\nOutput: y\nDepends-on: Task 1\nVerify: make b\n",
        "## Tasks\n\n- [ ] **Task 1: One, two**\n  - surface: a/\n  - output: x\n  - depends_on: —\n"
        "  - verify: `make a`\n- [ ] **Task 2: Three**\n  - surface: `b/` and `c/`\n  - output: y\n"
        "  - depends_on: One, two\n  - verify:\n    ```sh\n    make b\n    ```\n",
        "tasks:\n```yaml\n- title: 'One, two'\n  surface: a/\n  output: x\n  depends_on: []\n"
        "  verify: make a\n- title: Three\n  surface: [b/, c/]\n  output: y\n"
        '  depends_on: ["One, two"]\n  verify: make b\n```\n',
        "## Task 1\n• title: One, two\n• surface: a/\n• output: x\n• depends_on: none\n• verify: make a\n"
        "## Task 2\n• **title**: Three\n• surface:\n- b/\n- c/\n"
        "• output: y\n• depends_on: 1\n• verify: make b\n",
    ],
)
def test_markdown_blocks_are_read_in_their_usual_forms(blocks):
    assert read(f"---\n{INPUTS}---\n{blocks}", "plan.md").tasks == (
        Task("One, two", "x", ("a/",), (), "make a"),
        Task("Three", "y", ("b/", "c/"), ("One, two",), "make b"),
    )


def test_a_mistake_in_markdown_has_its_line():
    text = f"{INPUTS}\n## Greet\n- Surface: a/\n- Output: x\n- Verify: make\n"
    assert refusal(text, "plan.md") == "plan.md:5: `tasks[0].depends_on` is required; add it."
    assert refusal(f"{text}- Depends on: Wave\n", "plan.md").startswith("plan.md:9: `depends_on` names")
    whole = f"{text}- Depends on: none\n"
    assert refusal(f"{whole}## Task 2: Wave\nLater.", "plan.md").startswith("plan.md:10: `tasks[1].surface`")
    assert "Did you mean `verify_command`?" in refusal(f"verify_comand: make\n{whole}", "plan.md")
    assert refusal(INPUTS, "plan.md") == "plan.md:1: `tasks` is required; add it."


PIECES = [
    "- ",
    "## ",
    "title: ",
    "verify:",
    "surface: ",
    "depends_on: ",
    "output: x",
    "```",
    "\n",
    "\n  ",
    "`",
    "a",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40))
def test_any_markdown_is_read_or_refused(pieces):
    with suppress(BadInput):
        assert read(INPUTS + "".join(pieces), "plan.md").tasks


@pytest.mark.parametrize(
    "text",
    ["pytest -q", "true", "CI=1 npm test", "./check", "grep -q 'the end is a lie' a.txt", "Rscript t.R"],
)
def test_a_command_is_run(text):
    assert split_check(text) == split_check(f"`{text}`") == split_check(f"run: {text}") == (text, "")


@pytest.mark.parametrize(
    "text",
    ["Open the page", "click Save and reload", "log in and see that it works", "Run `make` and look at it"],
)
def test_a_manual_flow_is_never_run(text):
    assert split_check(text) == split_check(f"manual: {text}") == ("", text)


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        ("src/a.py", "src/b.py", False),
        ("src/api", "src/apis/x.py", False),
        ("src/", "./src/b.py", True),
        ("src/**/*.py", "src/web/a.ts", True),
        (".", "docs", True),
        ("the billing service", "src/billing/tax.py", True),
        ("the billing service", "the docs", False),
    ],
)
def test_surfaces_overlap_when_one_may_hold_the_other(one, other, shared):
    assert overlap([one], [other]) == overlap([other], [one]) == shared


def test_no_task_overtakes_an_earlier_one_on_its_surface():
    tasks = [
        Task("a", "", ("a/",)),
        Task("b", "", ("b/",), ("a",)),
        Task("c", "", ("b/x",)),
        Task("d", "", ("d/",)),
    ]
    assert [one.title for one in next_wave(tasks, (), ())] == ["a", "d"]
    assert [one.title for one in next_wave(tasks, ("a", "d"), ())] == ["b"]


@pytest.mark.parametrize(
    ("path", "added", "hints", "swarm"),
    [
        ("rows.py", "+x\n", "", ["quick"]),
        ("authors.py", "+x\n", "low risk", ["quick"]),
        ("docs/auth.md", "+password\n" * 500, "", ["quick"]),
        ("rows.py", "+x\n" * 500, "", ["correctness", "design"]),
        ("app/auth/views.py", "+x\n", "", ["correctness", "security"]),
        ("rows.py", "+DROP TABLE rows\n", "Performance", ["correctness", "concurrency", "data"]),
    ],
)
def test_reviewers_are_chosen_by_risk(path, added, hints, swarm):
    assert (
        swarm_for([FileDiff(path, path, "added", "000000", "100644", added, added.count("\n"))], hints)
        == swarm
    )
