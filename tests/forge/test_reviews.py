"""Reviews and approvals, on both forges."""

import asyncio

import pytest

from pipeline_worker.errors import Refused, RetryLater, Superseded
from pipeline_worker.model import Anchor, CommentRef, LineComment

gitlab_only = pytest.mark.parametrize("forge_name", ["gitlab"])


def finding(text, line=10, start=None, old_line=None, path="rows.txt", old_path=None):
    anchor = Anchor(path, old_path or path, line, start or line, old_line)
    return LineComment(anchor, f"{text}\n\n<!-- pipeline-worker:{text} -->")


def first_words(comments):
    return sorted(comment.body.split()[0] for comment in comments)


def on_lines(change):
    return first_words(thread.comments[0] for thread in change.threads)


async def test_findings_land_on_added_context_and_renamed_lines_before_the_summary(stage):
    rows, shouted = await stage.repo.read("rows.txt"), await stage.repo.read("old name.txt")
    files = {
        "rows.txt": rows.replace("row 10\n", "ten\nand more\n"),
        "old name.txt": None,
        'größe "new".txt': shouted.replace("ROW 5\n", "FIVE\n"),
    }
    change, seen = await stage.open_change(files=files)
    findings = [
        finding("added"),
        finding("range", 11, start=9),
        finding("context", 13, old_line=12),
        finding("renamed", 5, path='größe "new".txt', old_path="old name.txt"),
    ]

    await stage.forge.post_review(seen, "Four findings", findings)

    landed = {(thread.path, thread.line, thread.comments[0].body) for thread in change.threads}
    assert landed == {(each.anchor.path, each.anchor.line, each.body) for each in findings}
    assert [comment.body for comment in change.bot_comments] == ["Four findings"]
    assert not change.bot_comments[0].thread.resolvable
    writes = [
        request for request in stage.site.requests if request.method == "POST" and "/1/" in request.path
    ]
    assert len(writes) == (1 if stage.on_github else len(findings) + 2)
    assert writes[-1].json["body"] == "Four findings"
    suggestion = stage.forge.dialect.suggestion_info(findings[1].anchor)
    assert suggestion == ("suggestion" if stage.on_github else "suggestion:-2+0")


async def test_a_clean_review_is_only_a_summary_that_can_be_edited(stage):
    change, seen = await stage.open_change()

    await stage.forge.post_review(seen, "Nothing found", [])
    (thread,) = await stage.forge.threads(1)
    edited = await stage.forge.edit(thread.comments[0].ref, "Still nothing")

    assert [comment.body for comment in change.bot_comments] == [edited.body] == ["Still nothing"]
    assert (change.threads, change.approvals) == ([], [])


async def test_a_review_stays_on_the_commit_that_was_read(stage):
    change, seen = await stage.open_change()
    await change.push(stage.author, {"other": "x"})

    await stage.forge.post_review(seen, "One finding", [finding("added")])

    assert change.threads[0].position.head == seen.head


async def test_a_finding_that_the_forge_will_not_anchor_is_never_lost_silently(stage):
    change, seen = await stage.open_change()
    review = stage.forge.post_review(seen, "Summary", [finding("inside"), finding("outside", 29)])

    if stage.on_github:
        with pytest.raises(Refused, match="422"):
            await review
        assert change.notes == []
    else:
        await review
        assert on_lines(change) == ["inside"]
        assert any(c.body.startswith("On `rows.txt:29`:\n\noutside") for c in change.bot_comments)


@gitlab_only
async def test_drafts_left_by_a_crash_are_not_published_with_the_next_review(stage):
    change, seen = await stage.open_change()
    stage.site.fail("bulk_publish$")
    with pytest.raises(RetryLater):
        await stage.forge.post_review(seen, "First", [finding("stale"), finding("kept", 11)])
    assert change.bot_comments == change.threads == []

    await stage.forge.post_review(seen, "Second", [finding("kept", 11)])

    assert (on_lines(change), first_words(change.bot_comments)) == (["kept"], ["Second"])


@gitlab_only
async def test_a_persons_pending_draft_under_our_token_is_left_alone(stage):
    change, seen = await stage.open_change()
    stage.site.fail("bulk_publish$")
    with pytest.raises(RetryLater):
        await stage.forge.post_review(seen, "", [LineComment(finding("any").anchor, "Not ready to say this")])

    await stage.forge.post_review(seen, "Summary", [finding("ours", 11)])

    assert on_lines(change) == ["ours"]
    assert stage.site.requests_for("DELETE ") == []


async def test_an_approval_is_given_and_withdrawn_and_both_can_be_repeated(stage):
    change, seen = await stage.open_change()
    await change.approve(stage.maintainer)
    assert not await stage.forge.has_approved(1)

    await stage.forge.approve(seen)
    await stage.forge.approve(seen)
    await stage.forge.post_review(seen, "A later remark", [])
    assert await stage.forge.has_approved(1)
    assert {(r.user, r.sha) for r in change.approvals} == {
        (stage.maintainer, seen.head),
        (stage.site.bot, seen.head),
    }

    await stage.forge.withdraw_approval(1, "The head moved.")
    await stage.forge.withdraw_approval(1, "The head moved.")
    assert not await stage.forge.has_approved(1)
    assert [review.user for review in change.approvals] == [stage.maintainer]


async def test_a_head_that_has_moved_is_not_approved(stage):
    change, seen = await stage.open_change()
    await change.push(stage.author, {"late": "x"})

    with pytest.raises(Superseded):
        await stage.forge.approve(seen)
    assert change.approvals == []


async def test_a_refused_approval_is_not_taken_for_a_bad_token(stage):
    change, seen = await stage.open_change(user=stage.site.bot)
    if not stage.on_github:
        stage.site.fail("POST .*/approve$", 401)

    with pytest.raises(Refused, match="approve") as refusal:
        await stage.forge.approve(seen)
    assert "token" not in str(refusal.value).lower()
    assert change.approvals == []


@pytest.mark.parametrize("forge_name", ["github"])
async def test_a_whole_review_from_a_cold_start_takes_ten_calls(stage):
    change = await stage.repo.open_change(stage.author, "feature", {"rows.txt": "new\n"})
    ref = CommentRef(1, (await change.comment(stage.maintainer, "@pipeline-worker review")).id)
    forge = stage.forge

    seen, *_ = await asyncio.gather(
        *(forge.change(1), forge.identity(), forge.is_enrolled(), forge.remote(), forge.default_branch()),
        *(
            forge.comment(ref),
            forge.can_write(stage.maintainer.model),
            forge.read_file(".pipeline-worker.yml"),
        ),
        *(forge.react(ref), forge.threads(1)),
    )
    await forge.post_review(seen, "One finding", [finding("added", 1)])

    assert len(stage.site.requests) == 10
