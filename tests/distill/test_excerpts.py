"""What reaches the agent from a log."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline_worker.distill import clean, distill, merge

ERROR = "src/rows.c:41:9: error: use of undeclared identifier 'last_row'"
BUILDING = [f"Compiling module{number}" for number in range(300)]
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def github(*lines):
    return "".join(f"2026-01-02T03:04:05.1234567Z {line}\n" for line in lines).encode()


def step(script, *output):
    echo = [f"\x1b[36;1m{line}\x1b[0m" for line in script.split("\n")]
    return [
        f"##[group]Run {script.splitlines()[0]}",
        *echo,
        "shell: /usr/bin/bash -e {0}",
        "##[endgroup]",
        *output,
    ]


def gitlab(*lines):
    return "".join(f"2026-01-02T03:04:05.123456Z 01O {line}\n" for line in lines).encode()


def section(name):
    return f"section_start:1767323045:{name}\r\x1b[0K"


EXIT = "##[error]Process completed with exit code 2."
ON_GITHUB = github(
    *step("make tools", "error: optional tool is absent"),
    *step("make all", *BUILDING, f"\x1b[31m{ERROR}\x1b[0m", "   41 |   return last_row;", *BUILDING, EXIT),
    "Post job cleanup.",
    *(f"fatal: cannot remove cache entry {number}" for number in range(300)),
)
ON_GITLAB = gitlab(
    section("step_script") + "\x1b[32;1m$ make tools\x1b[0;m",
    "error: optional tool is absent",
    "\x1b[32;1m$ make all\x1b[0;m",
    "$ cc -c src/rows.c",
    *BUILDING,
    ERROR,
    "   41 |   return last_row;",
    *BUILDING,
    section("after_script") + "\x1b[32;1m$ make clean\x1b[0;m",
    *(f"fatal: cannot remove cache entry {number}" for number in range(300)),
    "\x1b[31;1mERROR: Job failed: exit code 2",
)


@pytest.mark.parametrize("log", [ON_GITHUB, ON_GITLAB], ids=["github", "gitlab"])
def test_the_failed_step_wins_over_earlier_errors_and_clean_up(log):
    result = distill(log, 400)

    assert f"{ERROR}\n   41 |   return last_row;" in result.excerpt
    assert (result.headline, result.command, result.kind) == (ERROR, "make all", "code")
    assert result.causes == ("src/rows.c: error: use of undeclared identifier 'last_row'",)


@pytest.mark.parametrize("log", [ON_GITHUB, ON_GITLAB], ids=["github", "gitlab"])
def test_a_log_saved_on_windows_reads_the_same(log):
    assert distill(b"\xef\xbb\xbf" + log.replace(b"\n", b"\r\n")) == distill(log)


def test_line_endings_and_colour_around_whole_lines_change_nothing():
    log = github(*step("make", "cart.c:3:1: error: 50% is no number", "  3 | 50%", EXIT))
    coloured = b"".join(b"\x1b[32m%s\x1b[0m\n" % line for line in log.splitlines())

    for saved in (log.replace(b"\n", b"\r"), coloured):
        assert (distill(saved), clean(saved)) == (distill(log), clean(log))


def test_errors_that_a_passing_suite_provoked_are_not_the_cause():
    passed = "[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 0, Time elapsed: 1 s"
    failed = "[ERROR] Tests run: 1, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 1 s <<< FAILURE!"
    provoked = ["[INFO] Running shop.TaxTest", "java.lang.IllegalStateException: on purpose", passed]
    in_parallel = ["[INFO] Running shop.RowTest", failed, "java.lang.AssertionError: no total", passed]

    assert distill(github(*provoked, *in_parallel)).causes == ("java.lang.AssertionError: no total",)


def test_mavens_compiler_errors_are_the_cause():
    error = "[ERROR] /shop/Cart.java:[15,27] error: cannot find symbol"

    assert (
        distill(github("bash: line 9: bc: command not found", error, "[INFO] BUILD FAILURE")).headline
        == error
    )


def test_usage_text_gives_way_to_other_errors():
    usage = [
        "Error: no such option: -x",
        "Usage: cart [OPTIONS]",
        *(f"  --{c * 9}  a flag" for c in "abcdefgh"),
    ]
    errors = [f"cannot write report{number}.txt" for number in range(4)]

    excerpt = distill(github(*usage, *BUILDING, *errors, *BUILDING), 200).excerpt

    assert all(error in excerpt for error in errors)


def test_a_scripts_last_line_is_a_better_headline_than_its_exit_code():
    assert distill(github(*step("./check", "total is wrong", EXIT))).headline == "total is wrong"


def test_a_script_is_given_whole_and_an_action_has_no_command():
    assert distill(github(*step("cd web\nnpm test", ERROR, EXIT))).command == "cd web\nnpm test"
    action = ["##[group]Run tools/lint@v4", "with:", "  strict: true", "##[endgroup]", "##[error]Bad style"]
    assert distill(github(*action)).command == ""


def test_the_forge_says_which_of_two_red_steps_counted():
    log = github(*step("make audit", "error: advisory 12 is open", EXIT), *step("make all", ERROR, EXIT))

    result = distill(log, step="Run make all")

    assert (result.command, len(result.causes)) == ("make all", 1)


def test_cleaning_undoes_prefixes_colour_and_progress():
    log = gitlab(section("step_script") + "\x1b[32;1m$ make\x1b[0;m", "get 10%\rget 60%\rget 100%", "half a")
    log += b"2026-01-02T03:04:05.123456Z 01O+ line\n"

    assert clean(log) == "$ make\nget 100%\nhalf a line\n"
    assert clean(github("##[group]Run make", "##[error]No rule")) == "Run make\nNo rule\n"


def test_an_error_that_progress_overwrote_is_kept():
    assert clean(b"get 10%\rerror: bad checksum\rget 20%\n") == "error: bad checksum\nget 20%\n"


def test_a_repeated_error_is_told_once_and_hides_no_other():
    excerpt = distill(
        github(*["error: the same again"] * 500, ERROR, *["error: the same again"] * 500)
    ).excerpt

    assert excerpt.count("the same again") == 1
    assert ERROR in excerpt


def test_a_secret_is_in_no_field_even_where_a_line_is_shortened():
    lines = [f"error: {'x' * width} {TOKEN} {'y' * 900}" for width in (0, 180, 470)]

    result = distill(
        github(*step(f"deploy {TOKEN}", *lines, "error: hunter2-hunter2", EXIT)), known=["hunter2-hunter2"]
    )

    assert "[redacted]" in result.excerpt
    assert "ghp_" not in repr(result)
    assert "hunter2" not in repr(result)


def test_a_log_that_the_runner_cut_says_so():
    cut = distill(gitlab(*BUILDING, "\x1b[33;1mJob's log exceeded limit of 4194304 bytes."))

    assert cut.cut
    assert "exceeded limit" in cut.excerpt
    assert not distill(ON_GITLAB).cut


@pytest.mark.parametrize(
    "filler",
    [
        b"test handles_error ... ok\n" * 100_000,
        b"x" * 3_000_000,
        random.Random(0).randbytes(2_000_000),
        b"\n" * 2_000_000,
    ],
    ids=["passing tests", "one huge line", "binary junk", "blank lines"],
)
def test_an_error_is_found_in_the_middle_of_megabytes(filler):
    assert ERROR in distill(filler + f"\n{ERROR}\n".encode() + filler).excerpt


PIECES = [
    ERROR,
    EXIT,
    "\n",
    "\r",
    "\x1b[31m",
    "\x1b",
    "##[group]Run x",
    "##[endgroup]",
    section("after_script"),
]
PIECES += ["$ make", 'The command "x" exited with 1.', "ERROR: Job failed", "é" * 300, "  1:2  error  x"]
LOGS = st.lists(st.sampled_from([piece.encode() for piece in PIECES]) | st.binary(max_size=20)).map(b"".join)


@given(LOGS, st.integers(1, 600))
def test_any_bytes_give_plain_text_within_the_budget(log, budget):
    excerpt = distill(log, budget).excerpt

    assert len(excerpt) <= budget
    assert not {char for char in excerpt + clean(log) if char < " "} - {"\n", "\t"}


@given(st.lists(st.tuples(st.text(max_size=100), LOGS), max_size=6), st.integers(1, 1500))
def test_any_jobs_merge_within_the_budget(jobs, budget):
    assert len(merge([(name, distill(log)) for name, log in jobs], budget).excerpt) <= budget


def test_a_matrix_failure_is_told_once_and_leaves_room_for_another():
    lint = distill(github(*step("ruff check", *BUILDING, "rows.py:1:8: F401 `os` imported but unused", EXIT)))
    jobs = [("build (linux)", distill(ON_GITHUB)), ("lint", lint), ("build (macos)", distill(ON_GITLAB))]

    merged = merge(jobs, 1000)

    assert "== build (linux), build (macos)\n" in merged.excerpt
    assert merged.excerpt.count(ERROR) == 1
    assert "F401" in merged.excerpt.split("== lint\n")[1]
    assert merged.fingerprint == merge(jobs[:2]).fingerprint != lint.fingerprint


def test_jobs_that_do_not_fit_are_named():
    jobs = [(f"job-{name}", distill(f"error: no module named {name}".encode())) for name in "abcd"]

    assert merge(jobs, 800).excerpt.endswith("== Also failed: job-c, job-d")


def test_one_job_that_a_patch_can_help_decides_the_merged_result():
    outage = ("fetch", distill(b"fatal: Could not resolve host: example.com"))
    policy = ("cla", distill(b"All committers have to sign the CLA"))

    merged = merge([outage, policy, ("build", distill(ON_GITHUB))])

    assert (merged.kind, merged.needs_person, merged.command) == ("code", "", "make all")
    assert merge([outage]).kind == "infrastructure"
    assert merge([policy]).needs_person
