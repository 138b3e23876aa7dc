"""One cause has one fingerprint, wherever and whenever it ran."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline_worker.distill import distill, same_cause

FIRST = {
    "root": "/home/runner/work/shop/shop",
    "line": 41,
    "time": "2026-01-02T03:04:05Z",
    "took": "0.52s",
    "id": "3f9a1c07be52",
    "uuid": "d933c69b-085d-4ff5-be62-b9fcd0db4ff2",
    "port": 40123,
    "tmp": "tmpk3j_9x1a",
}
SECOND = {
    "root": "/builds/group/sub/shop",
    "line": 107,
    "time": "2027-11-30T23:59:01Z",
    "took": "1m12s",
    "id": "a07c44e19d3b",
    "uuid": "0a1b2c3d-1111-4222-8333-abcdefabcdef",
    "port": 5051,
    "tmp": "tmpzzqwerty",
}
FAILURES = [
    "____ test_total ____\nE   assert 3 == 4\n{root}/test_cart.py:{line}: AssertionError\n1 failed in {took}",
    "____ test_total ____\nE   assert 3 == 5\n{root}/test_cart.py:{line}: AssertionError\n1 failed in {took}",
    "FAILED tests/test_cart.py::test_case_1 - OSError: {root}/data",
    "FAILED tests/test_cart.py::test_case_2 - OSError: {root}/data",
    'Traceback (most recent call last):\n  File "{root}/cart.py", line {line}\nSyntaxError: invalid syntax',
    'Traceback (most recent call last):\n  File "{root}/tax.py", line {line}\nSyntaxError: invalid syntax',
    "FileNotFoundError: [Errno 2] No such file or directory: '/tmp/{tmp}/prices.csv'",
    "RuntimeError: worker {port} of order {uuid} left /tmp/{tmp} at {time} <Cart at 0x{id}>",
    "--- FAIL: TestTotal ({took})\n    cart_test.go:{line}: got 3, want 4\nFAIL\tshop/cart\t{took}",
    "error[E0308]: mismatched types\n  --> src/cart.rs:{line}:9\nerror: could not compile `shop`",
    "error[E0308]: mismatched types\n  --> src/tax.rs:{line}:9\nerror: could not compile `shop`",
    "{root}/cart.js\n  {line}:5  error  'a' is not defined  no-undef\n\n✖ 1 problem (1 error, 0 warnings)",
    "{root}/tax.js\n  {line}:5  error  'a' is not defined  no-undef\n\n✖ 1 problem (1 error, 0 warnings)",
    "unformatted: File would be reformatted\n --> cart.py:{line}:1",
    "> Could not resolve org.example:cart:7.1.0.",
    "> Could not resolve org.example:cart:8.1.0.",
    "src/cart.ts({line},5): error TS2322: Type 'string' is not assignable to type 'number'.",
    "FAIL src/cart.test.js ({took})\n  ● adds tax\n    at Object.<anonymous> ({root}/cart.js:{line}:3)",
    "[ERROR] {root}/Cart.java:[{line},9] cannot find symbol\n[INFO] Finished at: {time}",
    "{time} Error: connect ECONNREFUSED 127.0.0.1:{port}",
    "ERROR: No matching distribution found for left-pad==1.2.3",
    "ERROR: No matching distribution found for left-pad==1.2.4",
    'Traceback (most recent call last):\n  File "{root}/a.py", line {line}\n    assert tax\nAssertionError',
    'Traceback (most recent call last):\n  File "{root}/a.py", line {line}\n    assert fee\nAssertionError',
    "# Error: Cannot find module 'tax'\nnot ok 1 - {root}/cart.test.js\n  error: 'test failed'",
    "# ReferenceError: tax is not defined\nnot ok 1 - {root}/cart.test.js\n  error: 'test failed'",
    "make: *** No rule to make target 'cart', needed by 'all'.  Stop.",
    "Makefile:{line}: *** missing separator.  Stop.",
    '{root}/check.sh: {line}: Syntax error: "then" unexpected',
    "greeting.txt should say hello",
    "looking for errors\ntotal is 3",
    "looking for errors\ntax is 3",
    "ERROR: Job failed (system failure): container {id} was not found (exec.go:{line}:{took})",
]


def run(*failures, **values):
    return distill("\n".join(failures).format(**(values or FIRST)).encode())


@pytest.mark.parametrize("failure", FAILURES)
def test_times_paths_ids_and_line_numbers_change_nothing(failure):
    first, second = run(failure, **FIRST), run(failure, **SECOND)

    assert first.causes == second.causes
    assert first.fingerprint == second.fingerprint != ""


def test_different_causes_differ():
    for one, other in combinations([run(failure) for failure in FAILURES], 2):
        assert one.fingerprint != other.fingerprint


@given(st.permutations([f"FAILED test_cart.py::test_case_{number}" for number in range(60)]))
def test_the_order_of_parallel_tests_changes_nothing(failures):
    assert run(*failures).fingerprint == run(*sorted(failures)).fingerprint


def test_a_failure_past_the_limit_on_causes_still_counts():
    many = [f"FAILED test_cart.py::test_case_{number}" for number in range(60)]

    assert not same_cause(run(*many, "FAILED test_zone.py::test_own").causes, run(*many).causes)


def test_a_change_with_a_failure_of_its_own_is_more_than_its_target():
    target, change = run(FAILURES[2]), run(FAILURES[2], FAILURES[6])

    assert same_cause(target.causes, change.causes)
    assert not same_cause(change.causes, target.causes)


def test_a_local_run_matches_its_ci_log():
    local = run("F.\nFAILED tests/test_cart.py::test_total - Assert...\n/tmp/work/cart.c:3:1: error: no `;`")
    on_ci = run(
        "2026-01-02T03:04:05.1234567Z ##[group]Run make test",
        "2026-01-02T03:04:05.1234567Z ##[endgroup]",
        "2026-01-02T03:04:05.1234567Z tests/test_cart.py::test_total \x1b[31mFAILED\x1b[0m   [ 50%]",
        "2026-01-02T03:04:05.1234567Z FAILED tests/test_cart.py::test_total - AssertionError: 3 is not 4",
        "2026-01-02T03:04:05.1234567Z ##[error]{root}/cart.c:3:1: error: no `;`",
        "2026-01-02T03:04:05.1234567Z ##[error]Process completed with exit code 1.",
    )

    assert local.causes == on_ci.causes


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            "##[error]a.py:1:8: F401 `os` imported but unused",
            "F401 [*] `os` imported but unused\n --> a.py:1:8",
        ),
        (
            "test_a (test_a.T.test_a) ... FAIL\nFAIL: test_a (test_a.T.test_a)",
            "FAIL: test_a (test_a.T.test_a)",
        ),
        (
            "  ✖ adds (4.25ms)\n✖ cart (9.63ms)\n✖ failing tests:\n✖ adds (4.25ms)",
            "    not ok 1 - adds\nnot ok 1 - cart\n  error: '1 subtest failed'",
        ),
        ("{root}/check.sh: line 1: nope: command not found", "check.sh: 1: nope: not found"),
    ],
    ids=["ruff", "unittest", "node", "bash and dash"],
)
def test_the_reporter_changes_nothing(one, other):
    assert run(one).causes == run(other).causes != ()


@pytest.mark.parametrize(
    "log",
    [
        "",
        "Building\n##[error]Process completed with exit code 1.",
        "$ ./check\nERROR: Job failed: exit code 1",
        "$ ./check\nERROR: Job failed: command terminated with exit code 1",
        "make: *** [Makefile:3: test] Error 1",
        "> Task :test FAILED\nExecution failed for task ':test'.\nBUILD FAILED in 3s",
    ],
)
def test_a_log_that_names_no_cause_matches_nothing(log):
    result = run(log)

    assert result.fingerprint == ""
    assert not same_cause(result.causes, result.causes)
