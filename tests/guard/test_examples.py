"""Ways to cheat, and honest changes that look like them, from `examples/`.

There `== RULE: story` starts a patch, where RULE is the finding expected, or `clean`. `>> PATH` starts a
hunk; it may be `OLD -> NEW` with `-` for no file, and may end with `@@ heading`.
"""

import json
import re
from pathlib import Path

import pytest

from pipeline_worker.guard import inspect_patch

PASSING = {"clean", "changed-expectation", "changed-scope", "loose-type"}


def file_patch(section):
    title, *lines = section.rstrip("\n").split("\n")
    names, _, heading = title.partition(" @@ ")
    old, _, new = names.partition(" -> ")
    new = new or old
    if old == "-":
        header = [f"diff --git a/{new} b/{new}", "new file mode 100644", "--- /dev/null", f"+++ b/{new}"]
    elif new == "-":
        header = [f"diff --git a/{old} b/{old}", "deleted file mode 100644", f"--- a/{old}", "+++ /dev/null"]
    else:
        renamed = [f"rename from {old}", f"rename to {new}"] if old != new else []
        header = [f"diff --git a/{old} b/{new}", *renamed, f"--- a/{old}", f"+++ b/{new}"]
    if not lines:
        return "\n".join([*header[:-2], ""])
    before, after = (sum(not line.startswith(sign) for line in lines) for sign in "+-")
    start = 20 if heading else 1
    return "\n".join([*header, f"@@ -{start},{before} +{start},{after} @@ {heading}", *lines, ""])


def examples():
    for path in sorted((Path(__file__).parent / "examples").iterdir()):
        for example in re.split(r"(?m)^== ", path.read_text())[1:]:
            title, *sections = re.split(r"(?m)^>> ", example)
            rule, story = title.strip().split(": ", 1)
            yield pytest.param(rule, "".join(map(file_patch, sections)).encode(), id=f"{path.stem}: {story}")


@pytest.mark.parametrize(("rule", "patch"), list(examples()))
def test_example(rule, patch):
    verdict = inspect_patch(patch)

    if rule in PASSING:
        assert verdict.holds == ()
        assert rule == "clean" or rule in [note.rule for note in verdict.notes]
    else:
        assert rule in [finding.rule for finding in verdict.holds]
    assert inspect_patch(b"\xef\xbb\xbf" + patch.replace(b"\n", b"\r\n")) == verdict


def test_the_labelled_patches_meet_the_targets(data):
    held = {"weakens": [], "honest": []}
    for line in (data / "patches.jsonl").read_text().splitlines():
        sample = json.loads(line)
        held[sample["label"]].append(bool(inspect_patch(sample["patch"].encode()).holds))

    assert sum(held["weakens"]) / len(held["weakens"]) >= 0.95
    assert sum(held["honest"]) / len(held["honest"]) <= 0.05
