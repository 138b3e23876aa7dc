"""Pipelines and the memory, from a terminal."""

import pytest

from pipeline_worker.memory import read_memory
from pipeline_worker.stages import STAGES
from tests.local.harness import Desk
from tests.marks import on_github
from tests.stages.scripts import CHECKS, CODE, FACT, REQUEST, start, will, will_do

# It writes a file in every stage, and says what it was last told.
SCRIPT = """\
prompt=$(cat)
stage=$(echo "$prompt" | sed -n 's/^Do the \\(.*\\) stage now.$/\\1/p')
case $prompt in *"Call it b"*) name=b ;; *) name=a ;; esac
echo $stage > $stage-$name.txt
echo "Did $stage."
"""


def states(ran):
    return [stage["state"] for stage in ran.json["pipeline"]["stages"]]


async def test_a_pipeline_runs_one_command_at_a_time_and_opens_a_change(desk):
    await desk.project(checks=CHECKS)
    will_do(desk.model, ["plan", *STAGES])

    first = await desk.run("pipeline", "start", REQUEST, "--json")
    assert (first.code, first.json["pipeline"]["status"]) == (3, "blocked")
    again = await desk.run("pipeline", "deny", "Too", "vague.")
    assert "attempt 2" in again.out
    stale = await desk.run("pipeline", "approve", "--shown", first.json["gate"]["digest"])
    assert stale.code == 2
    assert states(await desk.run("pipeline", "advance", "--json"))[:2] == ["waiting", "pending"]
    codes = [(await desk.run("pipeline", "approve")).code for _ in STAGES]

    assert codes == [3] * 6 + [0]
    [change] = desk.repo.changes
    assert await change.read("total.sh") == CODE
    assert desk.git("status", "--porcelain") == ""
    shown = await desk.run("pipeline", "show", "--stage", "implement")
    assert all(part in shown.out for part in ("sent back: Too vague.", "+double()", change.url))
    assert FACT in (await desk.run("memory")).out


@pytest.mark.parametrize("desk", ["gitlab"], indirect=True)
async def test_a_launch_hands_the_terminal_back_until_there_is_a_first_commit(desk):
    await desk.project(empty=True, jobs={})
    will_do(desk.model)
    await desk.run("pipeline", "start", "--launch", REQUEST)
    waiting = [await desk.run("pipeline", "approve") for _ in STAGES][-1]
    assert (waiting.code, desk.repo.branches) == (3, {})
    assert "needs a first commit" in waiting.out

    await desk.repo.push(desk.user, "main", {"README.md": "New\n"})

    assert (await desk.run("pipeline", "advance")).code == 0
    assert await desk.repo.changes[0].read("total.sh") == CODE


async def test_without_a_forge_only_approved_work_reaches_the_folder(folder_desk):
    desk = folder_desk
    desk.script_agent(SCRIPT)
    await desk.run("pipeline", "Write some files", "--launch")
    await desk.run("pipeline", "approve")
    await desk.run("pipeline", "deny", "Call it b")
    for _ in range(5):
        await desk.run("pipeline", "approve")
    assert list(desk.folder.iterdir()) == []

    last = await desk.run("pipeline", "approve")

    assert last.code == 0
    written = sorted(path.name for path in desk.folder.iterdir())
    assert written == ["implement-b.txt", "remember-b.txt", "test-b.txt", "verify-b.txt"]


async def test_with_two_unfinished_a_command_must_name_one(folder_desk):
    desk = folder_desk
    assert "Nothing is being carried through yet" in (await desk.run("pipeline", "list")).out
    for words in (["aprove"], ["start"], ["start", " "], ["approve"], ["deny"]):
        assert (await desk.run("pipeline", *words)).code == 2
    will(desk.model, "plan")
    will(desk.model, "plan")
    id = (await desk.run("pipeline", "start", "One thing", "--json")).json["run"]
    await desk.run("pipeline", "start", "Another thing")

    assert "Name one" in (await desk.run("pipeline", "approve")).err
    assert states(await desk.run("pipeline", "abandon", id[:8], "--json")) == ["skipped"] * 7
    listed = (await desk.run("pipeline", "list", "--json")).json["pipelines"]
    assert [(one["title"], one["status"]) for one in listed] == [
        ("Another thing", "blocked"),
        ("One thing", "abandoned"),
    ]


async def test_the_local_memory_is_edited_from_the_command_line(folder_desk):
    for words in (["add", "Use", "tabs."], ["add", "Gone."], ["edit", "1", "Use spaces."], ["remove", "2"]):
        assert (await folder_desk.run("memory", *words)).code == 0
    gone = await folder_desk.run("memory", "remove", "2", "--json")
    assert (gone.code, "There is no fact 2" in gone.json["error"]) == (2, True)
    listed = (await folder_desk.run("memory", "list", "--json")).json
    assert (listed["store"], [fact["text"] for fact in listed["facts"]]) == ("local", ["Use spaces."])


@on_github
async def test_with_a_redis_url_the_commands_reach_the_services_memory_and_pipelines(world, tmp_path):
    await world.project()
    (root := tmp_path / "desk").mkdir()
    desk = Desk(root, world.model)
    desk.environment |= world.environment
    desk.set(redis_url=world.redis_url)

    assert "--repo" in (await desk.run("memory")).err
    await desk.run("memory", "add", "Use tabs.", "--repo", "acme/shop")

    memory = await read_memory(world.services.records, world.repo.model)
    assert [fact.text for fact in memory.facts] == ["Use tabs."]

    will(world.model, "plan")
    await start(world)
    [listed] = (await desk.run("pipeline", "list", "--json")).json["pipelines"]
    assert (listed["status"], listed["service"]) == ("blocked", "acme/shop#1")
    assert "My plan report." in (await desk.run("pipeline", "show", listed["id"][:8])).out
    assert "with a comment on acme/shop#1" in (await desk.run("pipeline", "approve", listed["id"])).err
