"""`serve --poll`, and the settings that it takes."""

import pytest

from benchmarks.service import Process, until
from pipeline_worker.errors import BadInput
from pipeline_worker.settings.load import load_settings
from pipeline_worker.simulator.forges import simulate
from workers.polling.targets import targets_in


async def test_it_answers_what_is_asked_once_it_is_ready_and_names_a_repository_that_it_cannot_see(tmp_path):
    async with simulate("github", tmp_path, personal_token=True) as forge:
        repo = await forge.create_repository("acme/shop", {"a": "a"})
        issue = await repo.open_issue(forge.bot, "Old")
        await issue.comment(forge.bot, "@pipeline-worker why")
        settings = {
            "PIPELINE_WORKER_GITHUB__URL": forge.url,
            "GITHUB_TOKEN": forge.bot_token(),
            "PIPELINE_WORKER_POLL__SECONDS": "0.2",
        }
        arguments = ("serve", "--port", "0", "--poll", "acme/shop", "acme/absent")
        serve = await Process.start(tmp_path, settings, *arguments, ready="Still to be configured")
        try:
            await issue.comment(forge.bot, "@pipeline-worker help")
            await until(lambda: len(issue.comments) > 2)
        finally:
            assert await serve.end() == 0

    assert [
        "`implement" in comment.body or "implement`" in comment.body for comment in issue.comments[2:]
    ] == [True]
    assert "Cannot poll acme/absent" in serve.log.read_text()
    assert "WEBHOOK_SECRET" not in serve.log.read_text()


def targets(written, configured):
    return targets_in(load_settings(environment={"PIPELINE_WORKER_POLL__REPOSITORIES": written}), configured)


@pytest.mark.parametrize(
    "written",
    ['["acme/shop"]', "acme/shop; ACME/shop/,", "GitHub:acme/shop", "https://github.com/acme/shop.git"],
)
def test_a_repository_is_named_as_people_write_it(written):
    assert [(forge, path.lower()) for forge, path in targets(written, ["github"])] == [
        ("github", "acme/shop")
    ]


@pytest.mark.parametrize(
    ("written", "configured", "remedy"),
    [
        ("", ["github"], "Name the repositories"),
        ("acme/shop", [], "needs a personal token"),
        ("acme/shop", ["github", "gitlab"], "`gitlab:acme/shop`"),
        ("gitlab:acme/shop", ["github"], "GITLAB__TOKEN"),
        ("acme/*", ["github"], "no wildcard"),
        ("https://example.com/acme/shop", ["github"], "GITHUB__URL"),
    ],
)
def test_what_cannot_be_polled_is_refused_with_the_remedy(written, configured, remedy):
    with pytest.raises(BadInput, match=remedy):
        targets(written, configured)


def test_a_persons_own_login_needs_allowed_authors():
    with pytest.raises(BadInput, match="allowed_authors"):
        load_settings(environment={"PIPELINE_WORKER_POLL__OWN_LOGIN": "true"})
