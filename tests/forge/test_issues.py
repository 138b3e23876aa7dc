"""Issues, labels, drafts, descriptions and folders, on both forges."""

import pytest

from pipeline_worker.errors import RetryLater
from pipeline_worker.forge.markers import opened_by_us
from pipeline_worker.forge.shadow import shadow
from pipeline_worker.forge.writes import Writes


@pytest.fixture
def writes(stage):
    return Writes(stage.forge, lambda: ["hunter2-hunter2"])


async def test_an_issue_shows_its_state_labels_author_and_page(stage):
    theirs = await stage.repo.open_issue(stage.author, "Slow", "Very.", labels=["bug"])
    issue = await stage.forge.issue(theirs.number)
    assert (issue.state, issue.labels, issue.author.login) == ("open", ("bug",), "author")
    assert issue.url == theirs.url == stage.forge.url_of(theirs.number, issue=True)

    for _ in range(2):
        await stage.forge.close_issue(theirs.number)
    assert (await stage.forge.issue(theirs.number)).state == theirs.state == "closed"


async def test_an_issue_is_opened_once_though_the_answer_is_lost_or_a_person_forges_the_marker(stage, writes):
    await stage.repo.open_issue(stage.outsider, "Forged", "<!-- pipeline-worker:child:1 -->")
    stage.site.drop_answer("open_issue")
    arguments = ("child:1", "Part\none", "Ask @author. hunter2-hunter2\n/close", ["ready"])
    with pytest.raises(RetryLater):
        await writes.ensure_issue(*arguments)
    issue = await writes.ensure_issue(*arguments)
    assert (issue.title, issue.labels, issue.state) == ("Part one", ("ready",), "open")
    assert "hunter2" not in issue.description
    assert stage.site.mentions == []

    await stage.repo.issues[-1].edit(stage.author, description=f"{issue.description}\n\nAnd more.")
    await stage.forge.close_issue(issue.number)
    assert (await writes.ensure_issue(*arguments)).number == issue.number
    assert len(stage.repo.issues) == 2


async def test_labels_come_and_go_and_leave_the_others(stage):
    change, _ = await stage.open_change()
    issue = await stage.repo.open_issue(stage.author, "Slow")
    for place in (change, issue):
        await place.label(stage.author, "bug")
        await stage.forge.relabel(place.number, ["workflow:ready", "a b/c"], issue=place is issue)
        for _ in range(2):
            await stage.forge.relabel(
                place.number, ["done"], ["a b/c", "done", "absent"], issue=place is issue
            )
        assert place.labels == ["bug", "workflow:ready", "done"]


async def test_a_labelled_draft_closes_only_the_issue_that_it_was_opened_for(stage, writes):
    wanted, other = [await stage.repo.open_issue(stage.author, title) for title in ("Wanted", "Other")]
    await stage.repo.push(stage.author, "work", {"new.txt": "new\n"})
    for _ in range(2):
        change = await writes.ensure_change(
            "work", "main", "Add", f"Fixes #{other.number}", draft=True, labels=["hitl"], closes=wanted.number
        )
    (theirs,) = stage.repo.changes
    assert (theirs.draft, theirs.labels, change.labels) == (True, ["hitl"], ("hitl",))
    assert stage.forge.url_of(change.number) == theirs.url
    assert opened_by_us(change, (await stage.forge.identity()).user)

    await writes.edit_change(change, title="Add more", description="New.", closes=wanted.number)
    assert (theirs.title, theirs.draft) == ("Add more", True)
    for draft in (False, False, True, False):
        await stage.forge.set_draft(change, draft)
        assert (theirs.title, theirs.draft) == ("Add more", draft)
    await theirs.merge(stage.maintainer)
    assert (wanted.state, other.state) == ("closed", "open")


@pytest.mark.parametrize("forge_name", ["github"])
async def test_a_plan_without_drafts_gets_an_ordinary_change(stage, writes):
    stage.repo.allow_drafts = False
    await stage.repo.push(stage.author, "work", {"new.txt": "new\n"})
    assert not (await writes.ensure_change("work", "main", "Add", "", draft=True)).draft


@pytest.mark.parametrize("written", ["", "Thanks @author. Closes #9\n\n![shot](a.png)", "```\nleft open"])
async def test_appending_leaves_a_persons_description_as_it_was(stage, writes, written):
    theirs, change = await stage.open_change(description=written)
    await writes.append_to_change(change, "more", "First")
    await theirs.edit(stage.author, description=f"{theirs.description}\n\nPS")
    for _ in range(2):
        await writes.append_to_change(change, "more", "Second\n\n```\n@maintainer\n```")

    assert theirs.description.startswith(written)
    assert theirs.description.endswith("PS")
    assert (theirs.description.count("First"), theirs.description.count("Second")) == (0, 1)
    assert "maintainer" not in [name for _, name in stage.site.mentions]
    assert len(stage.site.requests_for("edit_change")) == 2


async def test_a_folder_lists_its_files_with_ids_that_follow_their_content(stage):
    await stage.repo.push(stage.author, "main", {".a/b/2.yml": "2", ".a/b/1.yml": "1", ".a/b/c/3.yml": "3"})
    first = await stage.forge.folder(".a/b/")
    assert [entry.path for entry in first] == [".a/b/1.yml", ".a/b/2.yml"]
    await stage.repo.push(stage.author, "main", {".a/b/2.yml": "two"})
    assert [a == b for a, b in zip(first, await stage.forge.folder(".a/b"), strict=True)] == [True, False]
    assert await stage.forge.folder("absent") == await stage.forge.folder("rows.txt") == []


async def test_an_empty_repository_reads_as_empty_until_its_first_commit(stage):
    theirs = await stage.site.create_repository("acme/new", empty=True)
    forge = stage.forges.open(await stage.forges.find(stage.site.name, "acme/new"))
    assert await forge.default_branch() == "main"
    assert [await forge.branch("main"), await forge.read_file("a"), await forge.folder("b")] == [
        None,
        None,
        [],
    ]

    head = await theirs.push(stage.site.owner, "main", {"a": "a"})
    assert (await forge.branch("main")).head == head


async def test_shadow_mode_writes_none_of_it(stage):
    _, change = await stage.open_change()
    recorded = []

    async def record(text):
        recorded.append(text)

    writes = Writes(shadow(stage.forge, record), list)
    await writes.ensure_issue("child", "Part", "")
    await writes.ensure_change("work", "main", "Add", "", labels=["hitl"])
    await writes.append_to_change(change, "more", "More")
    await writes.forge.close_issue(1)
    assert [text.split()[1] for text in recorded] == ["open", "open", "add", "edit", "close"]
    assert [r for r in stage.site.requests if r.method != "GET" and "access_tokens" not in r.path] == []
