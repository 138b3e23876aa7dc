import asyncio
import json
import socket
import subprocess
import sys

import pytest
from aiohttp import web

from pipeline_worker.agents.protocol import TurnFailed
from pipeline_worker.errors import BudgetSpent
from tests.agents.conftest import BUGGY, DONE, FIXED, Fix

APIS = {
    "openai-chat": {},
    "openai-responses": {"api": "openai-responses"},
    "anthropic": {"api": "anthropic", "model": "claude-sonnet-5-6"},
}
each_api = pytest.mark.parametrize("api", APIS.values(), ids=APIS)


@each_api
async def test_it_edits_answers_and_is_charged_for_each_request(bench, model, api):
    await bench.start(**api)
    model.will(read=["calc.py"], write={"calc.py": FIXED}, answer=DONE, tokens=2000)

    result = await bench.turn()

    assert result.answer == Fix(**DONE)
    assert await bench.file("calc.py") == FIXED.encode()
    assert [charge.tokens for charge in bench.budget.charges] == [2000] * 3
    assert bench.log.usage == bench.budget.spent
    assert bench.log.usage.dollars > 0
    assert bench.log.usage.unpriced_tokens == 0
    assert "return a - b" in bench.log.transcript
    assert model.turns[0].system.startswith("You repair code.")


async def test_anthropic_is_asked_to_cache(bench, model):
    await bench.start(**APIS["anthropic"])
    model.will(answer=DONE)

    await bench.turn()

    _, body = model.requests[0]
    assert "cache_control" in body
    assert "cache_control" in body["system"][-1]


async def test_a_model_without_a_price_is_counted_in_tokens(bench, model):
    await bench.start(model="home-made:7b")
    model.will(answer=DONE, tokens=700)

    await bench.turn()
    usage = bench.log.usage

    assert (usage.dollars, usage.unpriced_tokens) == (0, 700)


async def test_a_turn_that_opens_no_file_makes_no_checkout(bench, model, origin):
    await bench.start()
    model.will(read=["attachment:job.log"], answer=DONE)

    await bench.turn("read", attachments={"job.log": "AssertionError: 1 != 3"})

    assert "attachment:job.log" in model.turns[0].prompt
    assert model.turns[0].tool_results == ["1\tAssertionError: 1 != 3"]
    assert origin.asked == 0


@pytest.mark.parametrize(
    ("access", "mode", "written", "ran"),
    [
        ("read", "bubblewrap", False, False),
        ("edit", "bubblewrap", True, False),
        ("full", "bubblewrap", True, True),
        ("full", "no-execution", True, False),
    ],
)
async def test_access_decides_what_it_can_do(bench, model, access, mode, written, ran):
    await bench.start(mode=mode)
    model.will(write={"calc.py": FIXED}, run=["touch ran"], answer=DONE)

    await bench.turn(access)

    assert await bench.file("calc.py") == (FIXED if written else BUGGY).encode()
    assert (await bench.file("ran") is not None) == ran == ("shell" in model.turns[0].tools)


async def test_its_shell_never_sees_the_key(bench, model):
    await bench.start(mode="bubblewrap")
    model.will(run=["env; cat /proc/[0-9]*/environ; echo oops >&2; exit 3"], answer=DONE)

    await bench.turn()

    assert model.turns[0].tool_results[0].endswith("oops\n\n[exit code 3]")
    assert "HOME=" in bench.log.transcript
    assert model.key not in bench.log.transcript


@each_api
@pytest.mark.parametrize("wrong", ["I think it is fine.", {"summary": 3}], ids=["prose", "wrong type"])
async def test_a_bad_answer_is_asked_for_again(bench, model, api, wrong):
    await bench.start(**api)
    answers = iter([wrong, DONE])
    model.will(answer=lambda _: next(answers))

    assert (await bench.turn()).answer == Fix(**DONE)
    assert "could not be used" in model.turns[0].follow_ups[0]


async def test_it_asks_again_only_once(bench, model):
    await bench.start()
    model.will(answer="Looks good to me!")

    result = await bench.turn()

    assert (result.answer, result.text, model.turns[0].requests) == (None, "Looks good to me!", 2)


@each_api
async def test_a_bad_key_fails_at_once_and_says_so(bench, model, api):
    await bench.start(api_key="mistyped-dummy-key", **api)

    with pytest.raises(TurnFailed, match="refused the model key"):
        await bench.turn()

    assert len(model.requests) == 1


@each_api
async def test_a_hiccup_is_ridden_out_and_an_outage_is_reported(bench, model, api):
    await bench.start(**api)
    model.will(answer=DONE)
    model.will_fail(503, times=2)
    assert (await bench.turn()).answer

    model.will_fail(503, times=3)
    with pytest.raises(TurnFailed, match="down or overloaded"):
        await bench.turn()


async def test_a_server_that_is_not_running_is_reported(bench):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        await bench.start(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1")

        with pytest.raises(TurnFailed, match="cannot be reached"):
            await bench.turn()


@each_api
@pytest.mark.parametrize("body", ["<html>Welcome</html>", "{}"])
async def test_a_server_that_is_no_model_is_reported(bench, aiohttp_raw_server, api, body):
    async def page(_):
        return web.Response(text=body, content_type="application/json" if body == "{}" else "text/html")

    await bench.start(base_url=str((await aiohttp_raw_server(page)).make_url("/v1")), **api)

    with pytest.raises(TurnFailed, match="model server"):
        await bench.turn()


async def test_a_spent_budget_stops_it_mid_turn(bench, model):
    await bench.start()
    bench.budget.tokens = 2000
    model.will(read=["calc.py"] * 5, answer=DONE)

    with pytest.raises(BudgetSpent):
        await bench.turn()

    assert len(model.requests) == 2


async def test_a_model_that_never_stops_is_warned_and_then_stopped(bench, model):
    await bench.start(max_requests=3)
    model.will(read=["calc.py"] * 9, answer=DONE)

    with pytest.raises(TurnFailed, match="3 model requests"):
        await bench.turn()

    assert len(model.requests) == 3
    assert "no tool calls left" in model.turns[0].follow_ups[0]


async def test_a_turn_ends_when_its_time_is_up(bench, model):
    await bench.start()
    model.will(answer=DONE, hold=asyncio.Event())

    with pytest.raises(TurnFailed, match="did not finish within"):
        await bench.turn(timeout=0.05)


async def test_a_prompt_cap_cuts_only_the_middle_of_the_material(bench, model):
    await bench.start(max_prompt_chars=3000)
    model.will(answer=DONE)

    result = await bench.turn(prompt="FIRST caf\udce9.txt" + "x" * 50_000 + "LAST")

    seen = model.turns[0]
    assert result.truncated
    assert (seen.prompt[:5], seen.prompt[-4:]) == ("FIRST", "LAST")
    assert seen.system.startswith("You repair code.")
    assert len(seen.system + seen.prompt) <= 3000


async def test_old_output_is_dropped_when_the_context_fills(bench, model, aiohttp_raw_server):
    async def small_context(request):
        if (await request.text()).count("a long line") > 150:
            error = {
                "code": "context_length_exceeded",
                "message": "The maximum context length is 4096 tokens.",
            }
            return web.json_response({"error": error}, status=400)
        return await model.handle(request)

    url = str((await aiohttp_raw_server(small_context)).make_url("/v1"))
    await bench.start(base_url=url, files={"big": "a long line\n" * 100})
    model.will(read=["big", "big"], answer=DONE)

    assert (await bench.turn()).answer
    assert "dropped to make room" in model.turns[0].tool_results[0]
    with pytest.raises(TurnFailed, match="MAX_PROMPT_CHARS"):
        await bench.turn(prompt="a long line\n" * 200)


@each_api
async def test_ambient_variables_change_nothing(bench, model, monkeypatch, api):
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_WORKSPACE_ID"):
        monkeypatch.setenv(name, "ambient")
    for vendor in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", "X-Extra: ambient")
        monkeypatch.setenv(f"{vendor}_BASE_URL", f"{model.url}/ambient")
    await bench.start(**api)
    model.will(answer=DONE)

    assert (await bench.turn()).answer
    assert "ambient" not in str(model.requests[0][0])


async def test_turns_run_side_by_side(bench, model):
    await bench.start()
    release = asyncio.Event()
    model.will(when="slow", read=["calc.py"], answer={"summary": "slow"}, hold=release)
    model.will(read=["calc.py"], answer=lambda prompt: {"summary": prompt}, times=None)

    slow = asyncio.create_task(bench.turn(prompt="slow"))
    await model.turn_started()
    quick = await asyncio.gather(bench.turn(prompt="one"), bench.turn(prompt="two"))
    release.set()

    assert [result.answer.summary for result in (*quick, await slow)] == ["one", "two", "slow"]


async def test_a_turn_with_no_script_fails_without_retries(bench, model):
    await bench.start()

    with pytest.raises(TurnFailed, match="no script"):
        await bench.turn()

    assert [turn.prompt for turn in model.unexpected] == ["CI is red."]


def test_only_the_needed_provider_library_is_loaded():
    program = """
import asyncio, sys
from pipeline_worker.agents import Agents
from pipeline_worker.settings import Settings
agents = Agents(Settings(agent={"base_url": "http://127.0.0.1/v1", "model": "local"}))
loaded = lambda: print([name for name in ("pydantic_ai", "openai", "anthropic") if name in sys.modules])
agents.problems("bubblewrap"), agents.for_role("fix"), loaded()
asyncio.run(agents.warm()), loaded()
"""
    output = subprocess.check_output([sys.executable, "-P", "-c", program], text=True)

    assert output.splitlines() == ["[]", "['pydantic_ai', 'openai']"]


@pytest.mark.parametrize("native_tools", [True, False])
async def test_a_small_model_may_write_its_calls_as_text(bench, model, native_tools):
    await bench.start(native_tools=native_tools)
    edit = json.dumps({"name": "edit_file", "arguments": {"path": "calc.py", "old": "-", "new": "+"}})
    messages = iter([f"```json\n{edit}\n```", json.dumps({"name": "give_answer", "arguments": DONE})])
    model.will(answer=lambda _: next(messages))

    assert (await bench.turn("edit")).answer == Fix(**DONE)

    assert await bench.file("calc.py") == FIXED.encode()
    assert model.turns[0].follow_ups == ["Result of edit_file:\nEdited calc.py."]
    _, body = model.requests[0]
    assert ("tools" in body) == native_tools
    assert ("edit_file" in str(body.get("response_format"))) != native_tools
    assert ("- edit_file(path, old" in model.turns[0].system) != native_tools


async def test_a_call_quoted_in_prose_is_not_made(bench, model):
    await bench.start()
    model.will(answer='The log says {"name": "delete_file", "arguments": {"path": "calc.py"}}')

    await bench.turn()

    assert await bench.file("calc.py") == BUGGY.encode()
