"""Floors on real logs. `make bench` scores all of them; these take a sample where a set is large."""

from statistics import fmean

import pytest

from benchmarks.distill import f1, load, recall, transient


@pytest.fixture(scope="module")
def cases(data):
    return load(data)


@pytest.mark.parametrize(
    ("name", "every", "floor"),
    [("actions", 1, 0.95), ("cidiff", 1, 0.85), ("logchunks", 10, 0.88), ("logdx", 1, 0.85)],
)
def test_the_evidence_survives(cases, name, every, floor):
    sample = [case for case in cases if case.set == name][::every]

    assert fmean(recall(case, 4000) for case in sample) >= floor


def test_intermittent_failures_are_told_from_regular_ones(cases):
    history = [case for case in cases if case.kind in ("intermittent", "regular")][::2]

    assert f1({case.log: transient(case) for case in history}, history) >= 0.88


def test_code_failures_are_seldom_called_transient(cases):
    assert fmean(transient(case) for case in cases if case.kind == "code") <= 0.05
