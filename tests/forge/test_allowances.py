"""Reading from a GitHub workflow which of its jobs may fail."""

import pytest

from pipeline_worker.forge.github.allowances import may_fail, read_allowances

WORKFLOW = b"""\
on: [push]
jobs:
  test:
    steps:
      - {run: make coverage, continue-on-error: true}
  nightly:
    continue-on-error: true
  docs:
    name: "[docs] on ${{ matrix.os }}"
    continue-on-error: true
  python:
    continue-on-error: ${{ matrix.experimental }}
  shared:
    uses: ./.github/workflows/shared.yml
"""


@pytest.mark.parametrize("workflow", [WORKFLOW, b"\xef\xbb\xbf" + WORKFLOW.replace(b"\n", b"\r\n")])
def test_a_job_is_known_by_the_name_that_it_shows(workflow):
    expected = {
        "test": "no",
        "test (3.12, ubuntu)": "no",
        "nightly": "yes",
        "nightly (beta)": "yes",
        "nightly-build": "no",
        "[docs] on macos": "yes",
        "python (3.15)": "unknown",
        "shared / lint": "unknown",
    }

    assert {name: may_fail(read_allowances(workflow), name) for name in expected} == expected


@pytest.mark.parametrize(
    "workflow",
    [None, b"continue-on-error: [", b"jobs: {test: {}, other: {name: '${{ x }}', continue-on-error: true}}"],
    ids=["missing", "broken", "two jobs could have the name"],
)
def test_doubt_is_not_taken_for_an_answer(workflow):
    assert may_fail(read_allowances(workflow), "test") == "unknown"
