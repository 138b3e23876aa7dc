"""Versions, logins, and the adapters whose programs are stood in for by scripts."""

import json

import pytest

from pipeline_worker.agents.protocol import TurnFailed
from pipeline_worker.errors import BadInput
from tests.agents.conftest import DONE, FIXED, Fix


@pytest.fixture
def stand_in(tmp_path):
    def write(script):
        path = tmp_path / "program"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return str(path)

    return write


@pytest.mark.parametrize(
    ("name", "script", "problem"),
    [
        ("pi", "echo 0.74.2", "pi 0.74.2 is refused"),
        ("claude", "echo '1.0.128 (Claude Code)'", "claude 1.0.128 is refused"),
        ("pi", "echo 'SyntaxError, Node.js v20.20.2' >&2; exit 1", "Node 22.19"),
    ],
)
async def test_an_unsafe_or_broken_version_is_refused(bench, stand_in, name, script, problem):
    await bench.start(name, "unconfined", path=stand_in(script))

    assert problem in bench.agents.problems("unconfined")[0]
    with pytest.raises(BadInput, match=problem):
        await bench.turn()


@pytest.mark.parametrize(
    ("output", "problem"), [("hello", "without a result"), ('{"type": "result"}', "form that we do not know")]
)
async def test_exit_code_zero_is_not_success(bench, stand_in, output, problem):
    await bench.start("claude", "unconfined", path=stand_in(f"echo 2.1.0; echo '{output}'"))

    with pytest.raises(TurnFailed, match=problem):
        await bench.turn()

    assert output in bench.log.transcript


async def test_without_a_key_a_program_uses_the_users_own_login(bench, model, need, tmp_path, monkeypatch):
    need("pi")
    login = {"baseUrl": f"{model.url}/v1", "api": "openai-completions", "apiKey": model.key}
    models = tmp_path / "home/.pi/agent/models.json"
    models.parent.mkdir(parents=True)
    models.write_text(json.dumps({"providers": {"mine": login | {"models": [{"id": "small"}]}}}))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PIPELINE_WORKER_GITHUB__TOKEN", "dummy-forge-token")
    await bench.start("pi", "unconfined", keyed=False, model="mine/small")
    model.will(write={"calc.py": FIXED}, run=["env"], answer=DONE)

    result = await bench.turn()

    assert result.answer == Fix(**DONE)
    assert await bench.file("calc.py") == FIXED.encode()
    assert bench.budget.spent.unpriced_tokens == 3000
    assert "dummy-forge-token" not in bench.log.transcript


async def test_little_coder_is_driven_as_pi_with_a_small_prompt(bench, model, need, stand_in):
    launcher = stand_in(
        f'for a; do shift; [ "$a" = --no-update-check ] || set -- "$@" "$a"; done; {need("pi")} "$@"'
    )
    await bench.start("little-coder", "bubblewrap", path=launcher)
    model.will(answer=DONE)

    result = await bench.turn(prompt="word " * 10_000)

    assert (result.answer, result.truncated) == (Fix(**DONE), True)
    assert len(model.turns[0].prompt) < 12_000


async def test_agy_gets_its_prompt_as_an_event_and_is_judged_by_its_result(bench, stand_in):
    usage = {"input_tokens": 30, "output_tokens": 3}
    outcome = {"status": "SUCCESS", "response": json.dumps(DONE), "conversation_id": "c1", "usage": usage}
    script = f"cat > seen; printf %s '{json.dumps({'event': 'result', 'result': outcome})}'"
    await bench.start("agy", "unconfined", keyed=False, path=stand_in(script))

    result = await bench.turn()

    assert (result.answer, bench.log.session, bench.log.usage.tokens) == (Fix(**DONE), "c1", 33)
    assert json.loads(await bench.file("seen"))["message"]["content"].endswith("CI is red.")


@pytest.mark.parametrize(
    ("name", "planted"), [("agy", ".agents/hooks.json"), ("little-coder", ".pi/settings.json")]
)
async def test_an_untested_program_is_not_started_beside_its_settings(bench, stand_in, name, planted):
    await bench.start(name, "unconfined", {planted: "{}"}, keyed=False, path=stand_in("touch ran"))

    with pytest.raises(TurnFailed, match="was not started"):
        await bench.turn()

    assert await bench.file("ran") is None
