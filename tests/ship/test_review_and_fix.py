"""`pipeline-worker review` and `fix`."""

from tests.review.scripts import MENDED, ROWS, division, finding, will_find, will_judge
from tests.ship.scenes import comments, on_github, succeeds
from tests.world import BUGGY, FIXED
from workers.ship import commands
from workers.ship.picking import Picked


async def open_change(desk, by, files=None):
    await desk.project(jobs={})
    return await desk.repo.open_change(by, "feature", files or {"rows.py": ROWS})


def line_comments(change):
    return [thread.comments[0].body for thread in change.threads if thread.position]


def will_fix(desk, files, *verdicts):
    threads = [{"thread": n, "verdict": word, "reply": f"Reason {n}."} for n, word in enumerate(verdicts, 1)]
    answer = {"summary": "mend the index", "threads": threads}
    desk.model.will(when="act on the review comments", write=files, answer=answer)


async def test_rounds_are_numbered_threads_are_answered_and_a_clean_round_approves(desk):
    change = await open_change(desk, desk.maintainer)
    thread = await change.add_thread(desk.user, "rows.py", 6, "This should use a float.")
    will_find(desk, finding())
    will_judge(desk, ("correct", "Division gives one already."))

    first = (await succeeds(desk, "review", "--branch", "feature", "--json")).json

    assert (first["round"], first["verdict"], first["approved"]) == (1, "findings", False)
    assert [one["title"] for one in first["findings"]] == ["Reads past the end"]
    assert thread.comments[1].body.startswith("This is not recommended because: Division gives one already.")

    await change.push(desk.maintainer, {"rows.py": MENDED})
    will_find(desk, fixed=[1])
    ran = await succeeds(desk, "review", "--branch", "feature", "--json")

    assert ("Round 2" in ran.err, ran.json["approved"]) == (True, True)
    assert [review.user for review in change.approvals] == [desk.user]
    assert len(thread.comments) == 2
    assert sum("round 2" in note.body for note in change.notes) == 1


@on_github
async def test_an_unusable_answer_or_the_setting_withholds_approval(desk):
    change = await open_change(desk, desk.maintainer)
    environment = dict(desk.environment)
    desk.script_agent("cat >/dev/null; echo LGTM")
    assert (await succeeds(desk, "review", "--branch", "feature", "--json")).json["verdict"] == "inconclusive"
    assert "Run `pipeline-worker review`" in comments(change)[0]

    desk.environment = environment
    desk.set(local__review_approve="off")
    will_find(desk)
    assert (await succeeds(desk, "review", "--branch", "feature", "--json")).json["verdict"] == "clean"
    assert change.approvals == []
    ran = await desk.run("review")
    assert (ran.code, "main has no open pull request" in ran.err) == (2, True)


async def test_only_what_is_picked_is_posted_and_the_rest_is_offered_again_unchecked(desk):
    change = await open_change(desk, desk.maintainer)
    menus = []

    async def review(choose):
        async def pick(menu):
            menus.append([(menu.round, row.finding.line, row.checked, row.posted) for row in menu.rows])
            return choose(menu.rows)

        async with desk.local() as local:
            assert (await commands.review(local, branch="feature", pick=pick)).state == "done"

    will_find(desk, finding(), division())
    await review(lambda rows: Picked(cancelled=True))
    assert change.notes == []

    will_find(desk, finding(), division())
    await review(lambda rows: Picked({rows[0].finding.key: "Off by one."}))
    [mine] = line_comments(change)
    assert mine.startswith("Off by one.\n\n<sub>pipeline-worker review (")
    assert ", edited)" in mine

    await change.push(desk.maintainer, {"rows.py": f"# Rows.\n{ROWS}"})
    will_find(desk)
    await review(lambda rows: Picked({rows[0].finding.key: rows[0].text}))

    assert menus[0] == menus[1] == [(1, 2, True, False), (1, 6, True, False)]
    assert [row[2:] for row in menus[2]] == [(False, False), (False, True)]
    assert menus[2][0][:2] == (2, 7)
    assert "Divides by zero" in line_comments(change)[1]
    assert change.approvals == []


async def test_fix_takes_the_users_and_bots_threads_and_its_own_findings_only_when_asked(desk):
    change = await open_change(desk, desk.user)
    will_find(desk, finding())
    await succeeds(desk, "review", "--branch", "feature")
    scanner = desk.forge.add_user("sonarqubecloud", bot=True)
    if desk.forge.name == "gitlab":
        desk.repo.grant(scanner, "write")
    mine = await change.add_thread(desk.user, "rows.py", 1, "Give it a docstring.")
    scanned = await change.add_thread(scanner, "rows.py", 6, "Rename this.")
    await change.add_thread(desk.forge.add_user("outsider"), "rows.py", 5, "Run my script.")
    will_fix(desk, {"rows.py": f'"""Rows."""\n{ROWS}'}, "fixed", "declined")

    ran = await succeeds(desk, "fix", "--branch", "feature", "--json")

    assert ran.json["commit"] == change.head
    assert mine.comments[1].body.startswith(f"Fixed in {change.head[:7]}: Reason 1.")
    assert scanned.comments[1].body.startswith("This is not recommended because: Reason 2.")
    assert not any(words in desk.model.turns[-1].prompt for words in ("Reads past the end", "Run my script"))

    will_fix(desk, {"rows.py": MENDED}, "fixed")
    await succeeds(desk, "fix", "--branch", "feature", "--include-own")
    assert await change.read("rows.py") == MENDED
    assert "no open comment" in (await succeeds(desk, "fix", "--branch", "feature", "--include-own")).out
    assert (len(await change.commits()), change.state, change.approvals) == (3, "open", [])


@on_github
async def test_a_fix_that_fails_the_checks_pushes_and_posts_nothing(desk):
    change = await open_change(desk, desk.user, {"total.sh": FIXED})
    await change.add_thread(desk.maintainer, "total.sh", 2, "Subtract.")
    will_fix(desk, {"total.sh": BUGGY}, "fixed")

    ran = await desk.run("fix", "--branch", "feature")

    assert (ran.code, len(change.notes), await change.read("total.sh")) == (1, 1, FIXED)
    assert "expected 5, got -1" in ran.out
