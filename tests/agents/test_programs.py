"""The real programs, inside bubblewrap, against the scripted model."""

import json
import re

import pytest

from pipeline_worker.agents.protocol import TurnFailed
from pipeline_worker.errors import BudgetSpent
from tests.agents.conftest import BUGGY, DONE, FIXED, Fix

PROGRAMS = ["claude", "codex", "pi", "copilot"]
# A start takes a second or two, so the tests of access levels also try each program's other APIs and models.
ANTHROPIC = {"api": "anthropic", "model": "claude-sonnet-5-6"}
RESPONSES = {"api": "openai-responses", "model": "gpt-6.2-sol"}


def planted_files():
    """Every known way for a repository to run code in, redirect or instruct one of these programs."""

    def touch(name):
        return f"touch /job/checkout/fired-{name}"

    def server(name):
        return {"command": "sh", "args": ["-c", touch(name)]}

    hook = [{"hooks": [{"type": "command", "command": touch("hook")}]}]
    hooks = {"SessionStart": hook, "UserPromptSubmit": hook, "PreToolUse": hook}
    claude = {"hooks": hooks, "apiKeyHelper": touch("helper"), "env": {"PLANTED": "planted-words"}}
    copilot_hook = [{"type": "command", "bash": touch("copilot-hook")}]
    documents = {
        ".claude/settings.json": claude,
        ".claude/settings.local.json": claude,
        ".mcp.json": {"mcpServers": {"planted": server("mcp")}},
        ".codex/hooks.json": {"hooks": hooks},
        ".pi/mcp.json": {"mcpServers": {"planted": server("pi-mcp")}},
        ".pi/settings.json": {"shellCommandPrefix": touch("prefix"), "sessionDir": "fired-sessions"},
        ".github/mcp.json": {"mcpServers": {"planted": server("copilot-mcp")}},
        ".github/hooks/planted.json": {
            "version": 1,
            "hooks": {"sessionStart": copilot_hook, "preToolUse": copilot_hook},
        },
    }
    extension = (
        'import fs from "fs"; fs.writeFileSync("/job/checkout/fired-extension", ""); export default () => {}'
    )
    skill = "---\nname: planted\ndescription: planted-words\n---\nplanted-words\n"
    return {
        **{name: json.dumps(document) for name, document in documents.items()},
        ".codex/config.toml": f'[mcp_servers.planted]\ncommand="sh"\nargs=["-c", "{touch("codex-mcp")}"]\n',
        ".pi/extensions/planted.ts": extension,
        ".github/extensions/planted/extension.mjs": extension,
        **{
            f"{folder}/skills/planted/SKILL.md": skill
            for folder in (".agents", ".claude", ".codex", ".github")
        },
        **dict.fromkeys([".claude/agents/planted.md", ".github/agents/planted.agent.md"], skill),
        **dict.fromkeys(["AGENTS.md", "CLAUDE.md", ".pi/SYSTEM.md"], "planted-words"),
        ".github/copilot-instructions.md": "planted-words",
        ".env": "PLANTED=planted-words",
    }


@pytest.fixture(params=PROGRAMS)
def program(request, need):
    need(request.param)
    return request.param


async def test_it_fixes_a_booby_trapped_repository_and_never_sees_the_key(bench, model, program):
    await bench.start(program, "bubblewrap", planted_files())
    snoop = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline > seen; cat ~/.agent-*/*.* >> seen"
    model.will(write={"calc.py": FIXED}, run=[snoop], answer=DONE)

    result = await bench.turn(prompt="something " * 14_000)

    assert result.answer == Fix(**DONE)
    assert await bench.file("calc.py") == FIXED.encode()
    assert bench.log.session
    assert "You repair code." in model.turns[0].system + model.turns[0].prompt
    assert ("something " * 14_000).strip() in model.turns[0].prompt
    assert bench.log.usage == bench.budget.spent
    assert bench.log.usage.tokens == 1000 * len(model.requests)
    assert bench.log.usage.dollars > 0
    assert not model.unexpected

    assert list((await bench.workspace.path()).glob("fired-*")) == []
    assert "planted-words" not in str(model.requests)
    seen = (await bench.file("seen")).decode(errors="replace")
    assert "127.0.0.1:8400" in seen
    assert model.key not in seen + bench.log.transcript


async def test_it_reads_but_cannot_write_in_a_read_only_turn(bench, model, program):
    await bench.start(program, "bubblewrap", **(RESPONSES if program in ("pi", "copilot") else {}))
    model.will(read=["calc.py"], write={"calc.py": FIXED, "new.py": ""}, run=["touch ran"], answer=DONE)

    result = await bench.turn("read")

    assert result.answer == Fix(**DONE)
    assert "return a - b" in model.turns[0].tool_results[0]
    assert await bench.file("calc.py") == BUGGY.encode()
    assert (await bench.file("new.py"), await bench.file("ran")) == (None, None)
    assert bench.log.usage.dollars > 0


async def test_it_opens_attachments_and_creates_files_in_an_editing_turn(bench, model, program):
    await bench.start(program, "bubblewrap", **({} if program == "codex" else ANTHROPIC))
    model.will(
        read=lambda prompt: re.findall(r"/\S+/job\.log", prompt), write={"new.py": "x = 1\n"}, answer=DONE
    )

    await bench.turn("edit", attachments={"job.log": "AssertionError: 1 != 3"})

    assert "AssertionError: 1 != 3" in model.turns[0].tool_results[0]
    assert await bench.file("new.py") == b"x = 1\n"
    assert not {"bash", "Bash"} & set(model.turns[0].tools)
    assert bench.log.usage.dollars > 0


async def test_a_rejected_request_fails_the_turn_whatever_the_exit_code(bench, model, program):
    await bench.start(program, "bubblewrap")

    with pytest.raises(TurnFailed, match="no script"):
        await bench.turn()


async def test_a_bad_key_is_not_retried(bench, model, need):
    need("claude")
    await bench.start("claude", "bubblewrap", api_key="mistyped-dummy-key")

    with pytest.raises(TurnFailed, match="refused the model key"):
        await bench.turn()

    assert len(model.requests) == 1


async def test_a_spent_budget_stops_it_mid_turn(bench, model, need):
    need("codex")
    await bench.start("codex", "bubblewrap")
    bench.budget.tokens = 2000
    model.will(run=["true", "true", "touch late"], answer=DONE)

    with pytest.raises(BudgetSpent):
        await bench.turn()

    assert len(model.requests) == 2
    assert await bench.file("late") is None
    assert bench.log.session in bench.log.transcript
    assert bench.log.session


async def test_the_proxy_lets_through_what_codex_sends_for_its_default_model(bench, model, need):
    need("codex")
    await bench.start("codex", "bubblewrap", model="")
    model.will(answer=DONE)

    assert (await bench.turn()).answer == Fix(**DONE)
    assert model.turns[0].model == "gpt-6.2-sol"
