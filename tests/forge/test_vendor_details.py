"""Behaviour of the real forges that is easy to miss."""

import json

import aiohttp
import pytest

from pipeline_worker.forge.github.manifest import installation_page
from pipeline_worker.forge.webhooks import installations


@pytest.mark.parametrize(
    ("github", "app_page"),
    [
        ("https://api.github.com", "https://github.com/apps/bot"),
        ("https://acme.ghe.com", "https://acme.ghe.com/apps/team/bot"),
        ("https://git.test/api/v3", "https://git.test/github-apps/bot"),
    ],
)
def test_the_install_page_is_where_each_kind_of_github_keeps_it(github, app_page):
    assert installation_page(github, app_page) == f"{app_page}/installations/new"


def test_real_installation_webhooks_say_what_was_removed(data):
    removed = {}
    for file in data.glob("forges/github/installation*.json"):
        payload, (kind, action, _) = json.loads(file.read_bytes()), file.name.split(".")
        event = installations.reduce({"X-GitHub-Event": kind}, file.read_bytes(), 0)
        assert event.repo.installation == payload["installation"]["id"]
        assert event.actor.login == payload["sender"]["login"]
        removed[action] = event.removed

    assert removed.pop("deleted") is None  # all of them
    assert removed.pop("removed") == (1296269,)
    assert removed == dict.fromkeys(
        ("created", "added", "suspend", "unsuspend", "new_permissions_accepted"), ()
    )


@pytest.mark.parametrize("forge_name", ["github"])
async def test_a_poll_finds_a_line_comment_that_was_drafted_long_before_its_review_was_sent(stage):
    change, _ = await stage.open_change()
    reviews = f"{stage.site.url}/api/v3/repos/{stage.repo.path}/pulls/{change.number}/reviews"
    stage.site.tokens["theirs"] = stage.maintainer
    async with aiohttp.ClientSession(headers={"Authorization": "token theirs"}, raise_for_status=True) as web:
        drafted = [{"path": "rows.txt", "line": 10, "body": "@pipeline-worker fix"}]
        review = await (await web.post(reviews, json={"comments": drafted})).json()
        stage.pass_time(minutes=10)
        await change.add_thread(stage.author, "rows.txt", 11, "Said meanwhile.")
        before = await stage.forges.poll(stage.repo.model, None)
        stage.pass_time(minutes=10)
        await web.post(f"{reviews}/{review['id']}/events", json={"event": "COMMENT"})

    polled = await stage.forges.poll(stage.repo.model, before.cursor)

    assert [(event.comment.place, event.text) for event in polled.events] == [("line", "@pipeline-worker")]
    assert (await stage.forges.poll(stage.repo.model, polled.cursor)).events == []
