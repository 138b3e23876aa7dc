"""`pipeline-worker distill`, as a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = Path(sys.executable).with_name("pipeline-worker")
ERROR = "cart.c:3:1: error: expected ‘;’"  # noqa: RUF001


def distill(*arguments, log="", folder=None):
    argv = [COMMAND, "distill", *arguments]
    return subprocess.run(argv, input=log, capture_output=True, encoding="utf-8", cwd=folder, check=False)


def test_a_file_is_cut_to_the_budget(tmp_path):
    (tmp_path / "job.log").write_text(f"{ERROR}\n" + "".join(f"step {n}\n" for n in range(200)), "utf-8")

    done = distill("--budget", "100", "job.log", folder=tmp_path)

    assert done.returncode == 0
    assert ERROR in done.stdout
    assert len(done.stdout) <= 100


def test_json_has_a_fingerprint_even_when_no_cause_is_named():
    answer = json.loads(distill("--json", "-", log="exit code 1\n").stdout)

    assert (answer["excerpt"], answer["kind"], answer["causes"]) == ("exit code 1", "unknown", [])
    assert len(answer["fingerprint"]) == 12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.log"], "No such file"),
        (["."], "Is a directory"),
        (["--budget", "0", "-"], "1 or more"),
        (["--budget", "many", "-"], "--budget"),
    ],
)
def test_bad_input_is_explained(arguments, message, tmp_path):
    done = distill(*arguments, folder=tmp_path)

    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
