"""Files in `.pipeline-worker/workflows/`, run by the service."""

from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from pipeline_worker.store.embedded import embedded_redis
from tests.review.scripts import one_forge, will_find
from tests.workflows.files import project, steps
from tests.world import BUGGY, FIXED, open_world

EXAMPLES = Path(__file__).parents[2] / "examples/workflows"
HELLO = steps("{id: say, uses: comment, with: {text: 'Hello {{ who }}'}}", head="variables: {who: all}")
PUSH = "{id: push, uses: push, next: {nothing: done, withheld: failed}}"


def example(name):
    return (EXAMPLES / f"{name}.yml").read_text()


def said(world, place):
    return [body.partition("\n\n<!--")[0] for body in world.bot_comments(place)]


async def test_a_comment_runs_the_default_branchs_file_on_a_change_or_an_issue(world):
    await project(world, hello=HELLO)
    planted = {".pipeline-worker/workflows/hello.yml": HELLO.replace("Hello", "Planted")}
    change, issue = await world.open_change(planted), await world.open_issue()

    await world.say(change, 'run hello who="the {{ who }} team"')
    await world.say(issue, "run Hello")
    await world.say(issue, "run hello", by=world.outsider)

    assert said(world, change) == ["Hello the {{ who }} team"]
    assert [text[:9] for text in said(world, issue)] == ["Hello all", "I take re"]


@one_forge
async def test_what_is_wrong_gets_one_answer_and_a_mended_file_runs_at_once(world):
    repo = await project(world, hello=HELLO, bad=steps("{id: a, promt: Go}"))
    change = await world.open_change()

    for command in ("run bad", "run helo", "run hello hwo=me"):
        await world.say(change, command)
    await repo.push(world.maintainer, "main", {".pipeline-worker/workflows/bad.yml": HELLO})
    await world.say(change, "run bad")

    bad, name, variable, mended = said(world, change)
    assert ".pipeline-worker/workflows/bad.yml:3: `steps[0].promt` is not a known key. Did you mean" in bad
    assert "Did you mean `hello`?" in name
    assert "Did you mean `who`?" in variable
    assert mended == "Hello all"


@pytest.fixture(params=["github", "gitlab"])
async def with_own_redis(request, tmp_path):
    """A world, and a way to stop and start its Redis."""
    async with AsyncExitStack() as redis:

        async def restart():
            await redis.aclose()
            return await redis.enter_async_context(embedded_redis(tmp_path / "redis"))

        async with open_world(request.param, tmp_path, await restart()) as world:
            yield world, restart


async def test_a_run_at_a_gate_survives_a_restart_and_goes_on_on_another_worker(with_own_redis):
    world, restart_redis = with_own_redis
    await project(world, {"CHANGELOG.md": "# Changes\n"}, changelog=example("changelog"))
    change = await world.open_change()
    world.model.will(when="Add one entry", write={"CHANGELOG.md": "# Changes\n- Long\n"}, answer="DONE")
    await world.label(change, "needs-changelog")
    assert "+- Long" in said(world, change)[-1]
    assert "DONE" not in said(world, change)[-1]

    await world.stop_workers()
    await restart_redis()
    await world.restart(data_dir=str(world.folder / "second machine"))
    world.model.will(when="Be short", write={"CHANGELOG.md": "# Changes\n- Short\n"}, answer="DONE")
    await world.say(change, "deny Be short")
    world.environment["PIPELINE_WORKER_DATA_DIR"] = str(world.folder / "third machine")
    await world.crash()
    await world.say(change, "approve", by=world.outsider)
    assert await change.bot_commits() == []
    await world.say(change, "approve")

    assert await change.read("CHANGELOG.md") == "# Changes\n- Short\n"
    assert len(world.model.turns) == 2
    assert said(world, change)[-1].startswith("**`changelog` has finished.**\n\n**Pushed")


async def test_an_event_runs_a_file_once_and_our_own_push_does_not(world):
    stamp = steps(
        "{id: stamp, name: Stamp it, run: 'echo x >> stamp'}", PUSH, head="on: {events: [opened, pushed]}"
    )
    await project(world, stamp=stamp)

    change = await world.open_change()
    assert await change.read("stamp") == "x\n"
    await change.push(world.author, {"more": ""})
    await world.settle()

    assert await change.read("stamp") == "x\nx\n"
    assert [commit.message.strip() for commit in await change.bot_commits()] == ["Stamp it"] * 2


async def test_a_file_runs_when_a_change_is_merged(world):
    look = "{id: look, run: cat news}"
    await project(world, notes=steps(look, "{id: say, uses: comment}", head="on: {events: merged}"))
    merged = await world.open_change({"news": "It is new"})
    dropped = await world.open_change({"news": "It is not"}, branch="other")

    await world.close(dropped)
    await world.say(merged, "merge")

    assert (said(world, merged).count("It is new"), said(world, dropped)) == (1, [])


async def test_labels_and_issues_count_only_from_people_with_write_access(world):
    echo = "{id: say, uses: comment, with: {text: 'About {{ subject.title }}'}}"
    repo = await project(world, triage=steps(echo, head="on: {labels: Triage, events: issue-opened}"))
    repo.grant(world.outsider, "triage")

    own, other = await world.open_issue("ours"), await world.open_issue("theirs", by=world.outsider)
    await world.label(other, "triage", by=world.outsider)
    assert (said(world, own), said(world, other)) == (["About ours"], [])

    await world.unlabel(other, "triage")
    await world.label(other, "triage")
    assert said(world, other) == ["About theirs"]


@one_forge
async def test_a_label_for_a_file_that_cannot_be_read_gets_one_message(world):
    await project(world, bad="on: {labels: [go]}\nsteps: [\n")
    change = await world.open_change()

    await world.label(change, "other")
    assert said(world, change) == []
    await world.label(change, "go")

    [message] = said(world, change)
    assert "workflows/bad.yml:3: not valid YAML" in message


async def test_a_file_can_wrap_a_bundled_workflow(world):
    first = "{id: say, uses: comment, with: {text: Reading now}}"
    await project(world, review=steps(first, "{id: usual, include: review}"))
    change = await world.open_change()
    will_find(world)

    await world.say(change, "review")

    assert "Reading now" in said(world, change)
    assert len(change.approvals) == 1


@one_forge
async def test_replacing_a_part_changes_the_workflows_that_include_it(world):
    await project(world, {"good": FIXED}, repair=steps("{id: mend, run: cp good total.sh}"))

    change = await world.open_change({"total.sh": BUGGY})

    assert (await change.read("total.sh"), world.model.turns) == (FIXED, [])


@one_forge
async def test_nothing_runs_in_the_place_of_a_bad_replacement(world):
    await project(world, **dict.fromkeys(["review", "fix-ci"], steps("{id: a, uses: aprove}")))
    change = await world.open_change({"total.sh": BUGGY})
    await world.say(change, "review")

    ci, review = said(world, change)
    assert "fix-ci.yml:3: there is no action `aprove`" in ci
    assert "review.yml:3: there is no action `aprove`" in review
    assert world.model.turns == []


@one_forge
async def test_parallel_edits_are_all_kept_and_open_a_change(world):
    lines = [f"{{id: {name}, run: 'echo {name} > {name}.txt', allow_parallel: true}}" for name in "ab"]
    opening = "{id: open, uses: open-change, with: {title: Both}, next: {nothing: done, withheld: failed}}"
    repo = await project(world, both=steps(*lines, opening))

    await world.say(await world.open_issue(), "run both")

    [change] = repo.changes
    assert [await change.read(name) for name in ("a.txt", "b.txt")] == ["a\n", "b\n"]


@one_forge
async def test_the_audit_example_reads_side_by_side_and_posts_one_comment(world):
    await project(world, audit=example("audit"))
    change = await world.open_change()
    world.model.will(when="Merge these", answer="One thing, @maintainer.")
    world.model.will(when="Adds two numbers", answer="Fine. DONE", times=3)

    await world.label(change, "pipeline-worker:audit")

    [comment] = said(world, change)
    assert comment.startswith("One thing")
    assert "@maintainer" not in comment


@one_forge
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("{id: a, run: 'echo oops; exit 2'}", ["**`flow` has failed** at `a`.", "oops", "status 2"]),
        ("{id: a, run: 'echo x > new'}", ["**`flow` has finished.**", "I have not pushed that", "+x"]),
    ],
)
async def test_the_last_word_says_what_happened(world, line, words):
    await project(world, flow=steps(line))
    change = await world.open_change()

    await world.say(change, "run flow")

    [comment] = said(world, change)
    assert [one for one in words if one not in comment] == []


@one_forge
async def test_a_file_variable_must_exist_in_the_change(world):
    await project(world, changelog=example("changelog"))
    change = await world.open_change()

    await world.say(change, "run changelog")

    assert "`CHANGELOG.md`, and there is no such file" in said(world, change)[0]


@one_forge
async def test_a_replacement_made_of_prompts_gets_the_request_and_reports_for_itself(world):
    await project(world, pipeline=steps("{id: a, prompt: 'Think about {{ request }}', access: read}"))
    issue = await world.open_issue()
    world.model.will(when="Think about dark mode", answer="It is easy.\nDONE")

    await world.say(issue, "pipeline dark mode")

    assert said(world, issue)[-1].startswith("**`pipeline` has finished.**\n\nIt is easy.\n\n<sub>")


@one_forge
async def test_a_gate_works_inside_each(world):
    each = "{id: all, each: Portion, steps: [{id: ok, uses: gate, with: {text: Read it?}}]}"
    await project(
        world,
        flow=steps("{id: plan, uses: plan-review}", each, "{id: say, uses: comment, with: {text: Past}}"),
    )
    change = await world.open_change()

    await world.say(change, "run flow")
    assert "Read it?" in said(world, change)[-1]
    await world.say(change, "approve")

    assert "Past" in said(world, change)


@one_forge
async def test_a_command_runs_in_the_sandbox_with_its_values_and_none_of_ours(world, need):
    need("bwrap")
    world.sandboxed = True
    await world.restart()
    look = (
        """{id: look, access: read, run: 'echo "In $PWD $PW_WHO"; env | grep -c PIPELINE_WORKER || true'}"""
    )
    await project(world, flow=steps(look, "{id: say, uses: comment}", head="variables: {who: all}"))
    change = await world.open_change()

    await world.say(change, "run flow who=$(id)")

    assert said(world, change) == ["In /job/checkout $(id)\n0"]


@one_forge
async def test_the_small_fix_example_goes_through_the_review_loop_to_a_draft(world):
    repo = await project(world, **{"small-fix": example("small-fix")})
    issue = await world.open_issue("No comment in total.sh")
    world.model.will(when="Fix the problem that", write={"total.sh": FIXED}, answer="DONE")
    world.model.will(answer={"findings": []}, times=None)

    await world.say(issue, "run small-fix")

    [change] = repo.changes
    assert (change.draft, await change.read("total.sh")) == (True, FIXED)
    assert "has finished" in said(world, issue)[-1]
