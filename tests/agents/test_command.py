import asyncio
import base64
import socket
import sys

import pytest
from aiohttp import web
from pydantic import BaseModel

from pipeline_worker.agents.protocol import TurnFailed
from pipeline_worker.errors import BadInput
from tests.agents.conftest import BUGGY, DONE, FIXED, Fix
from tests.sandbox.test_confinement import program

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

    with pytest.raises(TurnFailed, match=r"exit code \d.*AGENT_ACCESS.*Read-only file system"):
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
    assert bench.log.usage.tokens == bench.budget.spent.tokens == 500
    assert "OPENAI_API_KEY" in bench.log.transcript
    assert model.key not in bench.log.transcript


async def test_a_silent_provider_does_not_hold_up_a_stop_and_is_paid_for(bench, model, tmp_path):
    (tmp_path / "agent.py").write_text(ASK_THE_MODEL)
    await bench.start("command", "unconfined", command=[sys.executable, str(tmp_path / "agent.py")])
    model.will(answer=DONE, hold=asyncio.Event())
    turn = asyncio.create_task(bench.turn(prompt="word " * 800))
    await model.turn_started()

    turn.cancel()
    await asyncio.wait([turn])

    assert 1000 < bench.budget.spent.tokens < 1200


@pytest.mark.parametrize("name", ["builtin", "command"])
@pytest.mark.parametrize("password", ["dummy%40password", "mistyped"])
async def test_the_model_is_reached_through_proxy_url(
    bench, model, aiohttp_raw_server, tmp_path, name, password
):
    async def proxy(request):
        login = base64.b64decode(request.headers["proxy-authorization"].removeprefix("Basic "))
        if login != b"worker:dummy@password":
            return web.Response(status=407)
        return await model.handle(request)

    (tmp_path / "agent.py").write_text(ASK_THE_MODEL)
    model.will(answer=DONE)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        await bench.start(
            name,
            "unconfined",
            command=[sys.executable, str(tmp_path / "agent.py")],
            base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1",
            proxy_url=f" http://worker:{password}@127.0.0.1:{(await aiohttp_raw_server(proxy)).port}\r\n",
        )

        if password == "mistyped":
            with pytest.raises(TurnFailed, match="refused its login"):
                await bench.turn()
        else:
            assert (await bench.turn()).answer == Fix(**DONE)


async def test_a_script_gets_the_interpreter_that_it_names(bench, tmp_path):
    program(tmp_path / "elsewhere/interpreter", 'echo "ran $(basename $1)"')
    program(tmp_path / "agent", "")
    (tmp_path / "agent").write_text(f"#!{tmp_path}/elsewhere/interpreter\n")
    await bench.start("command", "bubblewrap", keyed=False, command=[str(tmp_path / "agent")])

    assert (await bench.turn(answer=Note)).text == "ran agent"


async def test_a_script_saved_on_windows_is_explained_at_start_up(bench, tmp_path):
    program(tmp_path / "agent", "")
    (tmp_path / "agent").write_bytes(b"#!/bin/sh\r\necho\r\n")
    await bench.start("command", "unconfined", keyed=False, command=[str(tmp_path / "agent")])

    assert "Unix line endings" in bench.agents.problems("bubblewrap")[0]
