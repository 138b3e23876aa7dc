"""Ways to start a review other than a command."""

from tests.review.scripts import HARMLESS, finding, open_change, review, summaries, will_find

LABEL = "pipeline-worker:review"


async def test_promise_8_a_writers_label_starts_a_review_and_any_other_is_ignored_with_its_rule(world):
    change = await open_change(world, HARMLESS)
    world.repo.grant(world.outsider, "read")
    await change.label(world.maintainer, "bug")
    await change.label(world.outsider, LABEL)
    await world.settle()
    journal = await world.journal(change)
    assert all(rule in journal for rule in ("`review.automatic` is off", "`review.label`", "no write access"))
    assert change.bot_comments == []

    will_find(world)
    for _ in range(2):
        await change.unlabel(world.maintainer, LABEL)
        await change.label(world.maintainer, LABEL.title())
        await world.settle()
        await change.unlabel(world.maintainer, LABEL.title())

    assert len(summaries(change)) == len(change.approvals) == 1


async def test_a_reviewer_request_and_a_re_request_each_start_a_review(world):
    change = await open_change(world, config="review: {reviewers: ['@Acme/bots']}")
    reviewer = "acme/bots" if world.forge.name == "github" else world.forge.bot
    await change.request_review(world.author, world.maintainer)
    await world.settle()
    assert "`review.reviewers`" in await world.journal(change)

    will_find(world, times=2)
    await change.request_review(world.author, reviewer)
    await world.settle()
    await change.push(world.author, HARMLESS)
    await change.request_review(world.maintainer, reviewer)
    await world.settle()

    assert ["**Approved.**" in summary for summary in summaries(change)] == [False, True]


async def test_automatic_reviews_are_quiet_capped_and_renewed_by_a_request(world):
    will_find(world, finding())
    change = await open_change(world, config="review: {automatic: true, max_rounds: 3}")
    will_find(world, times=None)

    async def push(files, **options):
        await change.push(world.author, files, **options)
        await world.settle()
        return len(world.model.turns), len(summaries(change))

    assert await push({}, force=True) == (2, 1)
    assert await push({"a.py": "a = 1\n"}) == (3, 1)
    assert await push({"b.py": "b = 1\n"}) == (4, 2)
    assert "my last automatic review" in summaries(change)[-1]
    assert await push({"c.py": "c = 1\n"}) == (4, 2)
    assert "`review.max_rounds`" in await world.journal(change)

    await review(world, change)
    assert await push({"d.py": "d = 1\n"}) == (6, 3)


async def test_automatic_review_waits_for_forks_and_drafts_and_may_be_set_to_approve(world):
    config = "review: {automatic: true, approve: always}"
    draft = await open_change(world, HARMLESS, config=config, draft=True)
    fork = await world.open_change(by=world.outsider, branch="theirs", fork=True)
    assert "it is a draft" in await world.journal(draft)
    assert "from a fork" in await world.journal(fork)

    will_find(world)
    await draft.set_draft(world.author, False)
    await world.settle()
    await draft.push(world.author, {}, force=True)
    await world.settle()

    assert [approval.sha for approval in draft.approvals] == [draft.head]
    assert (len(world.model.turns), fork.bot_comments) == (1, [])
