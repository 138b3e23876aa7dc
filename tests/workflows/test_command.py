"""`pipeline-worker workflow` in a plain folder, with no forge and no Redis."""

import re
import signal
from pathlib import Path

import pytest

from tests.workflows.files import steps

REVIEW_LOOP = """\
name: "Make and check"
version: 1.0
variables:
  thing: a parser
  guide: {path: GUIDE.md, validate_exists: true}
steps:
  - id: make
    name: Make it
    prompt: "Make {{ thing }} as {{ guide }} says, in step {{ current_step }}."
    termination: {success_pattern: "✅ MADE", on_success: check}
    continuation: {pattern: "🔄 MORE", action: retry}
  - id: check
    depends_on: [make]
    prompt: "Check this: {{ steps.make.output }}"
    termination: {success_pattern: "✅ GOOD", on_failure: make}
    continuation: {pattern: "🔄 REDO", action: route, target: make, carry_notes: true}
"""
LOGGING = 'prompt=$(cat); printf "%s\\n====\\n" "$prompt" >> ../prompts\n'
MAKER = """\
case "$prompt" in
*"Check this"*) if [ -e ../checked ]; then echo "✅ GOOD"
  else touch ../checked; echo "No tests. 🔄 REDO"; fi;;
*) echo made >> made.txt; echo "I made {{ thing }}. ✅ MADE";;
esac
"""


@pytest.fixture
def desk(folder_desk):
    folder_desk.script_agent(LOGGING + "echo DONE")
    return folder_desk


def prompts(desk):
    return (desk.root / "prompts").read_text().split("\n====\n")[:-1]


async def run(desk, text, *flags):
    desk.write({"flow.yml": text})
    return await desk.run("workflow", "run", "--file", "flow.yml", *flags)


async def test_a_review_loop_runs_in_the_folder_and_is_remembered(desk):
    desk.script_agent(LOGGING + MAKER)
    desk.write({"GUIDE.md": "Be brief."})

    ran = await run(desk, REVIEW_LOOP, "--variable", "thing=a {{ guide }}", "--stream")

    first, check, again, _ = prompts(desk)
    assert first.endswith(
        "Make a {{ guide }} as @GUIDE.md says, in step make.\n\n"
        "--- IMPORTANT: When you complete this task successfully, print exactly: ✅ MADE\n"
        "If you need more work on this task, print exactly: 🔄 MORE"
    )
    assert "Check this: I made {{ thing }}." in check
    assert "No tests." in again
    assert (ran.code, (desk.folder / "made.txt").read_text()) == (0, "made\nmade\n")
    assert "check │ No tests. 🔄 REDO" in ran.out

    [listed] = (await desk.run("workflow", "list", "--json")).json
    assert (listed["name"], listed["states"]) == ("Make and check", {"done": 1})
    assert "1 run (1 done)" in (await desk.run("workflow", "list", "--with-counts")).out
    [past] = (
        await desk.run("workflow", "history", "--pipeline", "Make and check", "--verbose", "--json")
    ).json
    assert [one["outcome"] for one in past["steps"]] == ["changed", "continued", "changed", "unchanged"]
    assert "No tests." in (await desk.run("workflow", "history", "--verbose")).out
    assert (await desk.run("workflow", "history", "--pipeline", "other", "--json")).json == []


@pytest.mark.parametrize("script", ["echo NOT DONE", 'echo "$prompt"', "exit 3", "exec sleep 60"])
async def test_a_step_that_never_succeeds_fails_the_run_after_its_retries(desk, script):
    desk.script_agent(LOGGING + script)
    seconds = 0.5 if "sleep" in script else 60
    lines = f"{{id: a, prompt: Go, timeout_secs: {seconds}}}", "{id: b, run: touch reached}"

    ran = await run(desk, steps(*lines, head="max_retries: 1"), "--no-history")

    assert (ran.code, len(prompts(desk))) == (1, 2)
    assert "`a` did not succeed in 2 attempts." in ran.out
    assert not (desk.folder / "reached").exists()
    assert (await desk.run("workflow", "history", "--json")).json == []


async def test_notes_are_carried_only_when_asked(desk):
    desk.script_agent(LOGGING + MAKER)
    desk.write({"GUIDE.md": ""})

    await run(desk, REVIEW_LOOP.replace(", carry_notes: true", ""))

    assert "No tests." not in prompts(desk)[2]


async def test_values_reach_a_command_as_text_and_its_failure_reaches_the_agent(desk):
    desk.script_agent(
        LOGGING + "case $prompt in *'no file yet'*) touch file;; esac; echo '`touch pwned` DONE'"
    )
    lines = [
        "{id: make, prompt: Go}",
        "{id: test, run: 'test -e file || { echo no file yet; exit 1; }', on_failure: make}",
        """{id: save, run: 'echo "$PW_PATH|$SAID" > out', env: {SAID: '{{ steps.make.output }}'}}""",
    ]

    ran = await run(desk, steps(*lines, head="variables: {path: x}"), "--variable", "path=$(touch pwned)")

    assert (ran.code, len(prompts(desk))) == (0, 2)
    assert (desk.folder / "out").read_text() == "$(touch pwned)|`touch pwned` DONE\n"
    assert not (desk.folder / "pwned").exists()


async def test_parallel_steps_run_at_once_each_with_its_own_model_and_access(desk):
    desk.script_agent(
        'touch "$AGENT_MODEL-$AGENT_ACCESS"; until [ -e a-read ] && [ -e b-edit ]; do sleep 0.02; done\n'
        'echo "$AGENT_MODEL DONE"'
    )
    lines = [
        "{id: a, prompt: Go, allow_parallel: true, model: a, access: read, timeout_secs: 20}",
        "{id: b, prompt: Go, allow_parallel: true, model: b, access: edit, timeout_secs: 20}",
        "{id: c, uses: comment, with: {text: '{{ steps.a.output }}, {{ steps.b.output }}'}}",
    ]

    ran = await run(desk, steps(*lines, head="max_retries: 0"), "--json")

    assert (ran.code, ran.json["outputs"]["c"]) == (0, "a DONE, b DONE")


async def test_the_built_in_agent_answers_in_plain_words(folder_desk):
    folder_desk.model.will(when="Write it", write={"it.txt": "it\n"}, answer="Written. DONE")

    ran = await run(folder_desk, steps("{id: a, prompt: Write it}"), "--stream")

    assert (ran.code, (folder_desk.folder / "it.txt").read_text()) == (0, "it\n")
    assert "a │ Written. DONE" in ran.out


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
async def test_an_interrupted_run_goes_on_where_it_stopped(desk, number):
    wait = "{id: b, run: 'echo waiting; until [ -e ../go ]; do sleep 0.05; done'}"
    desk.write({"flow.yml": steps("{id: a, prompt: Go}", wait)})
    process = await desk.spawn("workflow", "run", "--file", "flow.yml", "--stream")
    await desk.until(lambda: "b │ waiting" in process.out, 60)
    process.signal(number)
    await process.finished()
    (desk.root / "go").touch()

    ran = await desk.run("workflow", "run", "--file", "flow.yml")

    assert (ran.code, len(prompts(desk))) == (0, 1)
    assert "Resuming" in ran.out


async def test_a_gate_waits_for_a_later_command_and_a_denial_goes_back(desk):
    lines = "{id: plan, prompt: Plan}", "{id: ok, uses: gate, on_failure: plan}", "{id: do, run: touch did}"
    ran = await run(desk, steps(*lines))
    assert (ran.code, (desk.folder / "did").exists()) == (3, False)

    assert (await desk.run("deny", "--reason", "Shorter, please")).code == 3
    assert "Shorter, please" in prompts(desk)[1]
    assert (await desk.run("approve")).code == 0
    assert (desk.folder / "did").exists()

    await run(desk, steps(*lines))
    await run(desk, steps(*lines), "--fresh")
    states = [one["state"] for one in (await desk.run("workflow", "history", "--json")).json]
    assert states == ["deciding", "stopped", "done"]


async def test_mistakes_are_refused_before_anything_runs(desk):
    desk.write(
        {".pipeline-worker/workflows/good.yml": steps("{id: a, run: 'true'}"), "loop.yml": REVIEW_LOOP}
    )
    assert (await desk.run("workflow", "validate")).code == 0

    for arguments, message in [
        (["validate", "--file", "loop.yml"], r"loop.yml:5: the variable `guide` names `GUIDE.md`"),
        (["run", "--file", "loop.yml"], r"loop.yml:5: "),
        (["run", "--file", "gone.yml"], "Cannot read gone.yml"),
        (["run", "god"], "Did you mean `good`"),
        (["run", "good", "--variable", "x"], "is not NAME=VALUE"),
        (["run", "good", "--variable", "x=1"], "there is no variable `x`"),
    ]:
        ran = await desk.run("workflow", *arguments)
        assert (ran.code, bool(re.search(message, ran.err))) == (2, True), arguments
    assert "no agent `clawd`" in (await run(desk, steps("{id: a, prompt: Go, agent: clawd}"))).err
    assert (await desk.run("workflow", "history", "--json")).json == []


async def test_show_gives_the_source_or_a_graph(desk):
    desk.write({"loop.yml": REVIEW_LOOP})

    assert (await desk.run("workflow", "show", "loop.yml")).out == REVIEW_LOOP
    assert "uses: wait-for-ci" in (await desk.run("workflow", "show", "fix-ci")).out
    graph = (await desk.run("workflow", "show", "--file", "loop.yml", "--graph")).out
    assert 's2 -->|"failed, continued"| s1' in graph


async def test_the_feature_example_runs_the_projects_checks_on_what_the_agent_built(desk):
    desk.script_agent(
        LOGGING
        + 'case "$prompt" in *"Review the"*) echo APPROVED;; *"test -e built"*) touch built; echo DONE;;\n'
        "*) echo DONE;; esac"
    )
    desk.write({".pipeline-worker.yml": "checks: [{name: test, run: test -e built}]"})
    example = Path(__file__).parents[2] / "examples/workflows/feature.yml"

    assert (await desk.run("workflow", "run", example, "--variable", "feature=a flag")).code == 3
    ran = await desk.run("approve")

    assert (ran.code, len(prompts(desk))) == (0, 4)


@pytest.mark.parametrize("program", ["pi", "claude", "codex"])
async def test_a_real_agent_program_follows_a_prompt_step_and_is_streamed(folder_desk, need, program):
    need(program)
    folder_desk.set(agent__name=program)
    if program != "pi":
        api, model = (
            ("anthropic", "claude-sonnet-5-6") if program == "claude" else ("openai-responses", "gpt-6.2-sol")
        )
        folder_desk.set(agent__api=api, agent__model=model)
    folder_desk.model.will(when="Say hello", answer="Hello.\n✅ SAID")

    line = "{id: a, prompt: Say hello, access: read, termination: {success_pattern: ✅ SAID}}"
    ran = await run(folder_desk, steps(line), "--stream")

    assert ran.code == 0
    assert ran.out.count("a │ Hello.\na │ ✅ SAID") == 1
