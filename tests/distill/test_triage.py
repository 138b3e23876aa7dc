"""Whether a failure calls for a rerun, a patch or a person."""

import pytest

from pipeline_worker.distill import distill


def failed(output, **forge):
    log = f"##[group]Run make\n##[endgroup]\n{output}\n##[error]Process completed with exit code 1."
    return distill(log.encode(), **forge)


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        (
            "fatal: unable to access 'https://example.com/a.git/': Could not resolve host: example.com",
            "infrastructure",
        ),
        ("npm error code ECONNRESET", "infrastructure"),
        ("OSError: [Errno 28] No space left on device", "infrastructure"),
        ("toomanyrequests: You have reached your pull rate limit", "infrastructure"),
        ("##[error]The runner has received a shutdown signal.", "infrastructure"),
        ("Error: Timeout of 2000ms exceeded.\n1 failing", "flaky"),
        ("Error: listen EADDRINUSE: address already in use :::3000", "flaky"),
        ("FAILED test_api.py::test_get - ConnectionResetError: Connection reset by peer", "flaky"),
        ("ERROR: No matching distribution found for left-pad==99", "code"),
        ("WARNING: Retrying after Connection reset by peer\nERROR: cart has no setup.py", "code"),
        ("E   AssertionError: assert 'Bad Gateway' == 'OK'\nFAILED test_api.py::test_get", "code"),
        ("log: 503 Service Unavailable\n--- FAIL: TestRetry (0.1s)\nFAIL", "code"),
        ("Could not resolve host: stats.example.com\ncart.c:3:1: error: expected ';'", "code"),
        (
            "WARNING: Retrying (Retry(total=0, read=None)) after Temporary failure in name resolution\n"
            "ERROR: No matching distribution found for left-pad",
            "infrastructure",
        ),
        ("NuGet.targets(132,5): error : Unable to load the service index for source", "infrastructure"),
        ("a.h:30:1: fatal error: error writing to cc1.s: No space left on device", "infrastructure"),
        ('a.go:5:2: Get "https://example.com/a.zip": net/http: TLS handshake timeout', "infrastructure"),
        ("make: *** [Makefile:3: all] Error 137", "infrastructure"),
        ('● adds tax\n  thrown: "Exceeded timeout of 5000 ms for a test.\nTests: 1 failed', "flaky"),
        ('./a.go:3:2: "network error" (untyped string constant) is not used', "code"),
        ("error: unused import: `libc::ECONNRESET`\n --> src/a.rs:3:9", "code"),
        ('--- a.py\n+++ a.py\n-x=  "Connection reset"\n+x = "Connection reset"', "code"),
        ("FAILED test_api.py::test_get[ECONNRESET] - ValueError: no rows", "code"),
        ("not ok 1 - reports too many requests\n  error: '1 == 2'\n# fail 1", "code"),
        ("error: failed to download from `a`\n  bad HTTP response from `a`, got 404", "code"),
        ("Building", "unknown"),
    ],
)
def test_the_log_decides_the_kind(output, kind):
    assert failed(output).kind == kind


def test_an_outage_in_a_step_that_passed_is_beside_the_point():
    log = b"$ ./warm-cache\ncurl: (6) Could not resolve host: a.example\n$ make\nerror: no rule for cart\n"

    assert distill(log + b"ERROR: Job failed: exit code 2").kind == "code"


def test_the_forge_can_speak_for_an_empty_log():
    assert distill(b"", reason="runner_system_failure").kind == "infrastructure"
    assert distill(b"", reason="timed_out").kind == "flaky"
    assert distill(b"", step="Set up job").kind == "infrastructure"
    assert distill(b"", reason="script_failure").kind == "unknown"


def test_a_job_that_died_before_its_script_is_the_runners_fault():
    log = b"section_start:1:get_sources\r\x1b[0KFetching changes\nfatal: odd\nERROR: Job failed: exit code 1"

    assert distill(log).kind == "infrastructure"


@pytest.mark.parametrize(
    ("output", "remedy"),
    [
        ("##[error]Input required and not supplied: token", "lacks a secret"),
        ("deploy.sh: line 3: DEPLOY_TOKEN: unbound variable", "lacks a secret"),
        ("Error: the NPM_TOKEN environment variable is not set", "lacks a secret"),
        ("Error: secret DEPLOY_KEY is not set", "lacks a secret"),
        ("deploy.sh: 3: DEPLOY_TOKEN: parameter not set", "lacks a secret"),
        ("gh: set the GH_TOKEN environment variable. Example:\n  env:\n    GH_TOKEN: x", "lacks a secret"),
        ("Error response from daemon: Get x: unauthorized: incorrect username or password", "refused"),
        ("gh: Resource not accessible by integration (HTTP 403)", "credentials were refused"),
        ("##[error]Committers of pull request 4 have to sign the CLA", "licence agreement"),
        ("Commit 3f9a1c0 is missing a Signed-off-by line", "sign-off"),
        ('##[error]No release type found in pull request title "Stuff"', "title"),
        ("##[error]Label error. Requires exactly 1 of: bug, feature", "labels"),
        ("This merge request requires 2 approvals", "approval"),
    ],
)
def test_what_no_patch_can_fix_is_explained(output, remedy):
    result = failed(output)

    assert remedy in result.needs_person
    assert result.kind == "unknown"


@pytest.mark.parametrize(
    "output",
    [
        "E   AssertionError: API_TOKEN is not set\nFAILED test_settings.py::test_default",
        "Bad credentials\n--- FAIL: TestLogin (0.1s)",
        "Warning: CODECOV_TOKEN is not set\nerror: coverage is below 90%",
        "CODECOV_TOKEN is not set\nerror: coverage is below 90%",
        "CODECOV_TOKEN is not set, skipping upload",
        'test -n "x" || echo "API_TOKEN is not set"',
        '--- a.py\n+++ a.py\n-x=  "API_TOKEN is not set"\n+x = "API_TOKEN is not set"',
        "✖ rejects when API_TOKEN is not set (1.5ms)\n✖ failing tests:",
        "ERROR test_a.py::test_login - RuntimeError: Bad credentials\n1 error in 0.02s",
        "LoginTest > rejects() FAILED\n  LoginException: Bad credentials\n3 tests completed, 1 failed",
        "FAIL: test_login: expected 401 Unauthorized, Bad credentials",
        "Error: form is missing required label",
        "ReferenceError: API_TOKEN is not defined",
        "cart.py:3:1: F821 Undefined name `missing API_TOKEN`",
        "API rate limit exceeded. Please set the GITHUB_TOKEN variable",
        'echo "The PR title must have a type"\n+ echo "API_TOKEN is not set"\nerror: no rule for cart',
    ],
)
def test_a_mere_mention_does_not_stop_the_fix(output):
    assert failed(output).needs_person == ""
