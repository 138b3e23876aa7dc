"""A short, seeded run of `make bench ARGS=fuzz`, and what its long runs have found."""

from contextlib import suppress
from random import Random

import pytest

from benchmarks.fuzz.mutation import damaged
from benchmarks.fuzz.parsers import parsers
from pipeline_worker.agents.programs.adapter import Job
from pipeline_worker.agents.programs.codex import Codex
from pipeline_worker.agents.programs.run import read_report
from pipeline_worker.distill import distill
from pipeline_worker.errors import BadInput
from pipeline_worker.sandbox.protocol import Finished
from pipeline_worker.text.layout import find_code
from workers.routing.commands import parse_command


def test_each_parser_reads_its_samples_and_reads_or_refuses_damaged_ones(tmp_path):
    for name, parser in parsers(tmp_path).items():
        random = Random(name)
        for sample in parser.samples:
            parser.read(sample)
        for _ in range(60):
            with suppress(BadInput):
                parser.read(damaged(parser.samples, random))


def test_thousands_of_interleaved_quotes_hold_no_command_and_no_code():
    def comment(quotes):
        return ">\nx\n" * quotes + "\n`code`\n\n@pipeline-worker help"

    assert parse_command(comment(100), ["pipeline-worker"]).verb == "help"
    assert parse_command(comment(15_000), ["pipeline-worker"]) is None
    assert find_code(comment(15_000)) == []


def test_a_log_line_may_be_indented_without_end():
    assert "lost" in distill(b" " * 400_000 + b"x\nerror: lost\n").excerpt


@pytest.mark.parametrize(
    ("text", "tokens", "expected"),
    [
        (rb"Cut \ud83d", b"3", ("Cut ?", False)),
        (rb"\ud83d\udc4d", b"3", ("👍", False)),
        (b"Hi", b"NaN", ("", True)),
    ],
)
def test_an_agents_report_is_one_that_can_be_stored(text, tokens, expected, tmp_path):
    stream = b'{"type":"item.completed","item":{"type":"agent_message","text":"%s"}}\n' % text
    stream += b'{"type":"turn.completed","usage":{"input_tokens":%s,"output_tokens":4}}' % tokens

    report = read_report(
        Codex(), Job("", "", "read", "", None, False, "", tmp_path), Finished(0, stream, b"")
    )

    assert (report.text, bool(report.error)) == expected
