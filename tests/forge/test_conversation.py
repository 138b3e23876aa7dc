"""Comments and threads, on both forges."""

import pytest

from pipeline_worker.errors import NotFound
from pipeline_worker.model import CommentRef

gitlab_only = pytest.mark.parametrize("forge_name", ["gitlab"])


async def say(stage, place, text):
    """A maintainer's comment, and what its webhook would tell us."""
    topic = (
        await stage.repo.open_issue(stage.author, "Bug")
        if place == "issue"
        else (await stage.open_change())[0]
    )
    if place == "line":
        said = await (await topic.add_thread(stage.author, "rows.txt", 10, "Hm")).reply(
            stage.maintainer, text
        )
    elif place == "review":
        said = (await topic.review(stage.maintainer, text)).summary
        place = "review" if stage.on_github else "change"
    else:
        said = await topic.comment(stage.maintainer, text)
    return said, CommentRef(topic.number, said.id, place)


@pytest.mark.parametrize("place", ["change", "line", "review", "issue"])
async def test_a_comment_is_read_again_as_it_is_now(stage, place):
    said, ref = await say(stage, place, "@pipeline-worker fix")

    await stage.forge.react(ref)
    await stage.forge.react(ref)
    comment = await stage.forge.comment(ref)
    assert said.reactions == [(stage.site.bot, "eyes")]
    assert (comment.author, comment.body, comment.edited) == (stage.maintainer.model, said.body, False)
    assert comment.url.startswith(said.topic.url)

    stage.pass_time(seconds=5)
    await said.edit("@pipeline-worker merge")
    comment = await stage.forge.comment(ref)
    assert (comment.body, comment.edited) == ("@pipeline-worker merge", True)

    if ref.place != "review":  # GitHub deletes no review
        await said.delete()
        assert await stage.forge.comment(ref) is None


async def test_an_edit_from_before_we_looked_is_told_from_a_resolve(stage):
    change, _ = await stage.open_change()
    threads = [await change.add_thread(stage.maintainer, "rows.txt", 10, f"Point {n}") for n in range(35)]
    stage.pass_time(seconds=5)
    await threads[33].comments[0].edit("Another point")
    for thread in threads:
        await thread.resolve(stage.author)

    read = await stage.forge.threads(1)

    assert [thread.comments[0].body for thread in read if thread.comments[0].edited] == ["Another point"]


@pytest.mark.parametrize("issue", [False, True])
async def test_we_post_edit_and_delete_a_comment(stage, issue):
    topic = await stage.repo.open_issue(stage.author, "Bug") if issue else (await stage.open_change())[0]

    posted = await stage.forge.post(1, "Working… 👀", issue=issue)
    assert not posted.edited
    assert not topic.bot_comments[0].thread.resolvable
    stage.pass_time(seconds=5)
    edited = await stage.forge.edit(posted.ref, "Done")
    (listed,) = await stage.forge.comments(1, issue=issue)
    assert (listed.ref.id, listed.ref.place) == (posted.ref.id, "issue" if issue else "change")
    assert (listed.body, listed.edited) == (edited.body, edited.edited) == ("Done", True)

    await stage.forge.delete(posted.ref)
    await stage.forge.delete(posted.ref)
    assert topic.bot_comments == []
    with pytest.raises(NotFound):
        await stage.forge.edit(posted.ref, "Gone")


async def test_threads_hold_everything_said_oldest_first(stage):
    change, _ = await stage.open_change()
    scanner = stage.site.add_user("project_1_bot_scanner", bot=True)
    await change.comment(stage.outsider, "On top")
    stage.pass_time(seconds=5)
    line = await change.add_thread(scanner, "rows.txt", 11, "On a line")
    await line.reply(stage.author, "A reply")
    stage.pass_time(seconds=5)
    await change.review(stage.maintainer, "A review")
    await change.approve(stage.maintainer)
    await change.push(stage.author, {"other": "x"})

    threads = await stage.forge.threads(1)

    said = [[(comment.author, comment.body) for comment in thread.comments] for thread in threads]
    assert said == [
        [(stage.outsider.model, "On top")],
        [(scanner.model, "On a line"), (stage.author.model, "A reply")],
        [(stage.maintainer.model, "A review")],
    ]
    shapes = [(thread.path, thread.line, thread.resolvable, thread.outdated) for thread in threads]
    assert shapes == [("", None, False, False), ("rows.txt", 11, True, False), ("", None, False, False)]
    assert "On a line" not in [comment.body for comment in await stage.forge.comments(1)]


async def test_we_answer_and_resolve_a_thread_whose_line_has_changed(stage):
    change, _ = await stage.open_change()
    line = await change.add_thread(stage.maintainer, "rows.txt", 10, "Wrong")
    await line.reply(stage.author, "Is it?")
    await change.push(stage.author, {"rows.txt": "rewritten\n"})
    (thread,) = await stage.forge.threads(1)
    assert (thread.outdated, thread.resolved, thread.line) == (True, False, 10)

    reply = await stage.forge.reply(thread, "Fixing")
    await stage.forge.edit(reply.ref, "Fixed")
    await stage.forge.resolve(thread)
    await stage.forge.resolve(thread)

    assert [comment.body for comment in line.bot_replies] == ["Fixed"]
    (thread,) = await stage.forge.threads(1)
    assert thread.resolved
    assert thread.comments[-1].ref == reply.ref
    await stage.forge.delete(reply.ref)
    assert line.bot_replies == []


async def test_a_top_level_comment_is_answered_where_the_forge_allows(stage):
    change, _ = await stage.open_change()
    question = await change.comment(stage.maintainer, "Why?")
    (thread,) = await stage.forge.threads(1)

    await stage.forge.reply(thread, "Because")

    (answer,) = change.bot_comments
    assert (answer.thread is question.thread) == thread.threaded == (not stage.on_github)
    assert [comment.body for comment in await stage.forge.comments(1)] == ["Why?", "Because"]


async def test_more_than_a_hundred_of_everything_is_read(stage):
    change, _ = await stage.open_change()
    long = await change.add_thread(stage.maintainer, "rows.txt", 10, "Long")
    for number in range(102):
        await change.comment(stage.author, f"Comment {number}")
        await change.add_thread(stage.maintainer, "rows.txt", 11, f"Thread {number}")
        last = await long.reply(stage.author, f"Reply {number}")

    threads = await stage.forge.threads(1)

    assert len(threads) == 205
    assert max(len(thread.comments) for thread in threads) == 103
    assert len(await stage.forge.comments(1)) == 102
    assert (await stage.forge.comment(CommentRef(1, last.id, "line"))).body == "Reply 101"


@gitlab_only
async def test_an_internal_note_is_marked(stage):
    change, _ = await stage.open_change()
    note = await change.comment(stage.maintainer, "Between us", internal=True)

    assert (await stage.forge.comment(CommentRef(1, note.id))).internal
    assert (await stage.forge.threads(1))[0].comments[0].internal
