"""Each parser that we wrote, with samples to damage. One may refuse its input, and raise nothing else."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from pipeline_worker.agents.answers import BadAnswer, parse_answer
from pipeline_worker.agents.builtin.written_calls import written_call
from pipeline_worker.agents.programs.adapter import Job
from pipeline_worker.agents.programs.agy import Agy
from pipeline_worker.agents.programs.claude import Claude
from pipeline_worker.agents.programs.codex import Codex
from pipeline_worker.agents.programs.copilot import Copilot
from pipeline_worker.agents.programs.limits import failure_in
from pipeline_worker.agents.programs.pi import Pi
from pipeline_worker.agents.programs.run import read_report
from pipeline_worker.agents.protocol import Usage
from pipeline_worker.agents.proxy.usage import UsageReader
from pipeline_worker.distill import distill
from pipeline_worker.guard import inspect_patch
from pipeline_worker.sandbox.protocol import Finished
from pipeline_worker.settings.imported import import_config
from pipeline_worker.settings.load import load_settings
from pipeline_worker.settings.repository import RepoConfig
from pipeline_worker.text.outgoing import outgoing
from pipeline_worker.text.shown import as_shown
from pipeline_worker.yamlfile import load_yaml
from workers.catalogue import bundled
from workers.custom.library import File, Library
from workers.custom.markers import Marker
from workers.custom.templates import fill
from workers.local.remotes import find_site, parse_address
from workers.review.findings import Reported
from workers.routing.commands import parse_command, preamble
from workers.stages.answers import facts_in
from workers.tasks.taskfile import read_task_file

SAMPLES = Path(__file__).with_name("samples")
EXAMPLES = Path(__file__).parents[2] / "examples"


@dataclass(frozen=True)
class Parser:
    read: Callable[[bytes], object]
    samples: Sequence[bytes]


def _text(content: bytes) -> str:
    return content.decode(errors="replace")


def _comment(content: bytes) -> object:
    preamble(_text(content), ["pipeline-worker"])
    return parse_command(_text(content), ["pipeline-worker"], on_issue=len(content) % 2 == 0)


def _stream(content: bytes) -> None:
    job = Job("", "", "read", "", None, False, "/nonexistent", Path("/nonexistent"))
    for adapter in (Claude(), Codex(), Pi(), Copilot(), Agy()):
        report = read_report(adapter, job, Finished(0, content, b""))
        # What is stored must be read back.
        stored = msgspec.json.encode((report.text, report.error, report.session, report.usage))
        msgspec.json.decode(stored, type=tuple[str, str | None, str, Usage])
    reader = UsageReader(streamed=True)
    reader.feed(content)
    reader.report()


def _answer(content: bytes) -> None:
    text = _text(content)
    with suppress(BadAnswer):
        parse_answer(Reported, text).model_dump_json()
    written_call(text)
    facts_in(None, text)
    Marker("DONE").is_in(text)
    failure_in(text, datetime(2026, 1, 31, tzinfo=UTC))


def _workflow(content: bytes) -> object:
    return Library(bundled(), {"flow": File("flow.yml", content)}).load("flow").workflow


def _saved(read: Callable[[Path], object], file: Path) -> Callable[[bytes], object]:
    def save_and_read(content: bytes) -> object:
        file.write_bytes(content)
        return read(file)

    return save_and_read


def parsers(folder: Path) -> dict[str, Parser]:
    def samples(name: str) -> list[bytes]:
        return (SAMPLES / f"{name}.txt").read_bytes().split(b"\n=====\n")

    def examples(pattern: str) -> list[bytes]:
        return [file.read_bytes() for file in sorted(EXAMPLES.glob(pattern))]

    def stored(read: Callable[[bytes], object]) -> Callable[[bytes], object]:
        return lambda content: msgspec.json.encode(read(content), enc_hook=repr)

    env_file = _saved(lambda file: load_settings(file, environment={}, saved=b""), folder / "env")
    old_config = _saved(lambda file: json.dumps(import_config(file)), folder / "config.json")
    markdown = samples("comments") + samples("answers") + examples("tasks/*.md")
    return {
        "commands": Parser(stored(_comment), samples("comments")),
        "logs": Parser(distill, samples("logs")),
        "diffs": Parser(inspect_patch, samples("diffs")),
        "workflow files": Parser(stored(_workflow), examples("workflows/*.yml")),
        "placeholders": Parser(lambda c: fill(_text(c), {"a": "{{ a }}"}), [b"\\{{ a }} ${{a.b-c}} {{ a }}"]),
        "task files in YAML": Parser(stored(lambda c: read_task_file(c, "t.yml")), examples("tasks/*.yml")),
        "task files in Markdown": Parser(stored(lambda c: read_task_file(c, "t.md")), examples("tasks/*.md")),
        "agent streams": Parser(_stream, samples("streams")),
        "agent answers": Parser(_answer, samples("answers")),
        "Markdown": Parser(lambda c: (as_shown(_text(c)), outgoing(_text(c), limit=60_000)), markdown),
        "remotes": Parser(lambda c: find_site([parse_address(_text(c))], {}), samples("remotes")),
        "config.json": Parser(old_config, samples("config-json")),
        "config.yml": Parser(lambda c: load_settings(environment={}, saved=c), samples("config-yml")),
        ".env": Parser(env_file, samples("env")),
        ".pipeline-worker.yml": Parser(lambda c: load_yaml(RepoConfig, c, "c.yml"), samples("repository")),
    }
