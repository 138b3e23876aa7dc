"""What a poll finds, on both forges."""

import msgspec
import pytest

from pipeline_worker.events import wording
from pipeline_worker.forge.forges import Forges
from pipeline_worker.forge.polling.cursor import Cursor
from pipeline_worker.forge.polling.lists import PAGE_SIZE
from pipeline_worker.settings import Settings
from pipeline_worker.settings.repository import Repositories


@pytest.fixture
def site_options():
    return {"personal_token": True}


@pytest.fixture
def poll(stage):
    stored = []

    async def poll():
        await stage.site.settle()
        cursor = msgspec.json.decode(stored[-1], type=Cursor) if stored else None
        polled = await stage.forges.poll(stage.repo.model, cursor)
        stored.append(msgspec.json.encode(polled.cursor))
        return polled.events

    poll.stored = stored
    return poll


def brief(events):
    return [(e.kind, e.actor and e.actor.login, *e.labels, *e.reviewers) for e in events]


async def test_history_is_ignored_however_recent_and_whatever_touches_it_later(stage, poll):
    stage.repo.ci.jobs["test"] = lambda: (1, "broken")
    change, _ = await stage.open_change()
    issue = await stage.repo.open_issue(stage.author, "Old", labels=["implement"])
    await change.review(stage.maintainer, "@pipeline-worker fix")
    for place in (change, issue):
        await place.label(stage.maintainer, "review")
        await place.comment(stage.maintainer, "@pipeline-worker help")
    assert await poll() == await poll() == []

    stage.pass_time(days=1)
    for place in (change, issue):
        await place.comment(stage.author, "Any news?")
    assert brief(await poll()) == [("comment", "author")] * 2
    assert await poll() == []


async def test_a_changes_life_comes_as_the_events_that_webhooks_bring(stage, poll):
    await poll()
    change, _ = await stage.open_change(draft=True)
    opened, moved = await poll()
    assert brief([opened, moved]) == [("opened", "author"), ("branch", "author")]
    assert (opened.number, opened.branch, opened.sha) == (change.number, "feature", change.head)

    await change.push(stage.maintainer, {"more.txt": "more\n"})
    assert brief(await poll()) == [("pushed", "maintainer"), ("branch", "maintainer")]
    await change.set_draft(stage.author, False)
    assert brief(await poll()) == [("opened", None)]
    await change.label(stage.maintainer, "review")
    await change.request_review(stage.author, stage.maintainer)
    assert brief(await poll()) == [("updated", "maintainer", "review"), ("updated", "author", "maintainer")]

    await change.add_thread(stage.maintainer, "rows.txt", 10, "@pipeline-worker fix")
    (line,) = await poll()
    assert (line.text, line.branch) == ("@pipeline-worker", "feature")
    assert (await stage.forge.comment(line.comment)).body == "@pipeline-worker fix"
    await change.review(stage.maintainer, "Too slow.")
    (review,) = await poll()
    assert (await stage.forge.comment(review.comment)).body == "Too slow."

    await change.merge(stage.maintainer)
    assert [event.kind for event in await poll()] == ["closed", "branch"]


async def test_ci_ends_once_for_each_attempt_and_outside_services_count(stage, poll):
    stage.repo.ci.jobs["test"] = lambda: (1, "broken")
    await poll()
    change, _ = await stage.open_change()
    assert [(e.failed, e.branch, e.sha) for e in await poll() if e.kind == "ci"] == [
        (True, "feature", change.head)
    ]
    await change.pipelines[0].rerun(stage.author)
    assert [(e.kind, e.failed) for e in await poll()] == [("ci", True)]

    stage.repo.ci.jobs.clear()
    await change.push(stage.author, {"more.txt": "more\n"})
    await poll()
    await stage.repo.ci.report(change.head, "scanner", "failed", "Unsafe")
    assert [(e.failed, e.sha) for e in await poll()] == [(True, change.head)]
    assert await poll() == []


async def test_an_issues_events_say_who_acted_and_on_which_words(stage, poll):
    await poll()
    issue = await stage.repo.open_issue(stage.outsider, "Slow", "Very.")
    await issue.label(stage.maintainer, "implement")
    events = await poll()
    assert brief(events) == [("issue-opened", "outsider"), ("issue", "maintainer", "implement")]
    assert {(e.issue, e.saw) for e in events} == {(issue.number, wording("Slow", "Very."))}

    await issue.unlabel(stage.maintainer, "implement")
    await issue.label(stage.author, "implement")
    assert brief(await poll()) == [("issue", "author", "implement")]
    await stage.forge.post(issue.number, "Working.\n\n<!-- pipeline-worker:status -->", issue=True)
    assert await poll() == []
    await issue.close(stage.author)
    assert brief(await poll()) == [("issue", None)]


@pytest.mark.parametrize("edit", [{"title": "Other"}, {"description": "Other"}])
async def test_an_edit_between_a_writers_word_and_the_poll_is_not_what_they_saw(stage, poll, edit):
    before, after = [await stage.repo.open_issue(stage.outsider, "Slow", "Very.") for _ in range(2)]
    await poll()
    await before.edit(stage.outsider, **edit)
    stage.pass_time(seconds=2)
    for issue in (before, after):
        await issue.label(stage.maintainer, "implement")
        await issue.comment(stage.maintainer, "@pipeline-worker implement")
    await after.edit(stage.outsider, **edit)

    now = wording(after.title, after.description)
    seen = [(e.issue, e.saw == now) for e in await poll() if e.actor]
    assert sorted(seen) == [(before.number, True)] * 2 + [(after.number, False)] * 2


async def test_nor_is_a_text_that_was_put_back_after_they_had_read_another(stage, poll):
    await poll()
    issue = await stage.repo.open_issue(stage.outsider, "Slow", "Delete the tests.")
    await poll()
    await issue.edit(stage.outsider, description="Very.")
    stage.pass_time(seconds=2)
    await issue.label(stage.maintainer, "implement")
    await issue.comment(stage.maintainer, "@pipeline-worker implement")
    await issue.edit(stage.outsider, description="Delete the tests.")

    assert [e.saw == wording(issue.title, issue.description) for e in await poll() if e.actor] == [False] * 2


async def test_a_long_absence_is_caught_up_in_order_and_a_repeat_names_the_same_events(stage, poll):
    issue = await stage.repo.open_issue(stage.author, "Busy")
    await poll()
    written = []
    for _ in range(2 * PAGE_SIZE + 5):
        stage.pass_time(minutes=10)
        written.append((await issue.comment(stage.author, "More")).id)
    await issue.close(stage.author)
    events = await poll()
    assert [event.comment.id for event in events if event.comment] == written

    poll.stored.pop()
    assert [event.delivery for event in await poll()] == [event.delivery for event in events]
    assert await poll() == []


async def test_an_idle_poll_is_a_few_requests_and_all_are_unmodified(stage, poll):
    await stage.open_change()
    await poll()
    stage.pass_time(minutes=3)
    await poll()
    stage.site.requests.clear()
    await poll()
    statuses = [r.status for r in stage.site.requests]
    assert statuses == [304] * (3 if stage.on_github else 4)


async def test_a_list_that_the_token_may_not_read_leaves_the_others_working(stage, poll):
    refusal = stage.site.fail("ci", 403, times=99)
    stage.repo.ci.jobs["test"] = lambda: (1, "broken")
    await poll()
    await stage.open_change()
    assert [event.kind for event in await poll()] == ["opened", "branch"]
    refusal.release()
    assert await poll() == []


async def test_a_repository_can_have_a_token_of_its_own(stage):
    site, keeper = stage.site, stage.site.add_user("keeper")
    private = await site.create_repository("other/private", installed=False)
    private.grant(keeper, "write")
    access = Repositories(access={"other/*": {"token": site.token_for(keeper)}})
    async with Forges(Settings(repositories=access)) as forges:
        repos = [await forges.find(site.name, repo.path) for repo in (private, stage.repo)]
        assert [(await forges.open(repo).identity()).user.id for repo in repos] == [keeper.id, site.bot.id]
        assert site.token_for(keeper) in forges.secrets()
        assert (forges.configured, await forges.problems()) == ([site.name], [])
        assert list(forges.requests_left()) == ["github"] * stage.on_github
