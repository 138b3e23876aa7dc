"""`workflow run` in a clone, with steps that need its forge."""

from tests.workflows.files import steps
from tests.workflows.test_command import run

EDIT = "{id: edit, name: Add notes, run: 'echo x >> notes'}"


async def test_a_file_opens_a_change_then_pushes_to_it_and_leaves_the_folder_alone(desk):
    repo = await desk.project()
    desk.write({"total.sh": "mine"})
    opening = "{id: open, uses: open-change, with: {branch: notes}, next: {nothing: done, withheld: failed}}"

    ran = await run(desk, steps(EDIT, opening))

    [change] = repo.changes
    assert (ran.code, await change.read("notes")) == (0, "x\n")
    assert "does not see the work that you have not pushed" in ran.out
    assert ((desk.folder / "total.sh").read_text(), (desk.folder / "notes").exists()) == ("mine", False)

    pushing = steps(
        EDIT, "{id: ok, uses: gate}", "{id: push, uses: push, next: {nothing: done, withheld: failed}}"
    )
    assert (await run(desk, pushing)).code == 3
    on_main = await desk.run("approve")
    assert (on_main.code, "never push to a default" in " ".join(on_main.out.split())) == (1, True)

    await desk.remote_git("fetch")
    desk.git("switch", "notes")
    assert (await run(desk, pushing)).code == 3
    assert (await run(desk, pushing)).code == 3
    assert (await desk.run("approve")).code == 0
    assert (await change.read("notes"), change.comments) == ("x\nx\n", [])

    ran = await run(desk, steps(EDIT, "{id: say, uses: comment, with: {text: Hello}}"), "--forge")
    assert [comment.body[:5] for comment in change.comments] == ["Hello"]
    assert "I have not pushed that" in ran.out
