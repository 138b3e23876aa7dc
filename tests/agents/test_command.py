import sys

import pytest
from pydantic import BaseModel

from pipeline_worker.agents.protocol import TurnFailed
from pipeline_worker.errors import BadInput
from tests.agents.conftest import BUGGY, DONE, FIXED, Fix

ASK_THE_MODEL = """
import json, os, sys, urllib.request
body = {"model": os.environ["AGENT_MODEL"], "messages": [{"role": "user", "content": sys.stdin.read()}]}
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode(), headers)
print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
print(os.environ, file=sys.stderr)
"""  # noqa: E501


class Note(BaseModel):
    summary: str = ""


@pytest.fixture
def script(bench, tmp_path):
    async def start(text, mode="bubblewrap"):
        path = tmp_path / "agent.sh"
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        await bench.start("command", mode, keyed=False, command=[str(path)])

    return start


@pytest.mark.parametrize("mode", ["bubblewrap", "unconfined"])
async def test_it_gets_a_long_prompt_on_stdin_and_answers_on_stdout(bench, script, mode):
    await script("""cat > seen; sed -i 's/a - b/a + b/' calc.py; echo 'Done. {"summary": "Sign."}'""", mode)

    result = await bench.turn(prompt="é" * 300_000)

    seen = (await bench.file("seen")).decode()
    assert result.answer == Fix(summary="Sign.")
    assert await bench.file("calc.py") == FIXED.encode()
    assert seen.startswith("You repair code.")
    assert seen.endswith("é" * 300_000)
    assert '"required":["summary"]' in seen


@pytest.mark.parametrize(("shape", "runs"), [(Note, 1), (Fix, 2)])
async def test_prose_is_asked_for_again_only_when_an_answer_is_needed(bench, script, shape, runs):
    await script("echo run >> runs; echo I fixed it.")

    result = await bench.turn(answer=shape)

    assert (result.answer, result.text) == (None, "I fixed it.")
    assert await bench.file("runs") == b"run\n" * runs


async def test_the_second_request_says_what_was_wrong(bench, script):
    await script("""grep -q 'summary: Input should' && echo '{"summary": "ok"}' || echo '{"summary": 1}'""")

    assert (await bench.turn()).answer == Fix(summary="ok")


async def test_it_cannot_write_in_a_read_only_turn(bench, script):
    await script("echo x > calc.py")

    with pytest.raises(TurnFailed, match=r"exit code \d.*Read-only file system"):
        await bench.turn("read")

    assert await bench.file("calc.py") == BUGGY.encode()


async def test_it_reads_attachments_whatever_they_are_called(bench, script):
    await script("grep /attachments/ | xargs cat")

    result = await bench.turn(answer=Note, attachments={"../test (3.12).log": "one ", "lint.log": "two"})

    assert result.text == "one two"


async def test_the_files_around_its_program_stay_hidden(bench, script, tmp_path):
    (tmp_path / ".env").write_text("KEY=dummy")
    await script(f"ls -A {tmp_path}")

    assert (await bench.turn(answer=Note)).text == "agent.sh"


async def test_it_is_stopped_when_its_time_is_up(bench, script):
    await script("sleep 600")

    with pytest.raises(TurnFailed, match="did not finish within"):
        await bench.turn(timeout=0.2)


async def test_it_is_refused_without_a_sandbox(bench, script):
    await script("touch ran", "no-execution")

    with pytest.raises(BadInput, match="NAME=builtin"):
        await bench.turn()


@pytest.mark.parametrize("mode", ["bubblewrap", "unconfined"])
async def test_it_can_use_the_model_without_seeing_the_key(bench, model, tmp_path, mode):
    (tmp_path / "agent.py").write_text(ASK_THE_MODEL)
    await bench.start("command", mode, command=[sys.executable, str(tmp_path / "agent.py")])
    model.will(answer=DONE, tokens=500)

    result = await bench.turn()

    assert result.answer == Fix(**DONE)
    assert result.usage.tokens == bench.budget.spent.tokens == 500
    assert "OPENAI_API_KEY" in result.transcript
    assert model.key not in result.transcript
