"""Who is who, and what a repository holds, on both forges."""

import asyncio
import base64
import os
from contextlib import suppress

import pytest

from pipeline_worker.errors import NotFound, Refused, RetryLater, Superseded
from pipeline_worker.model import Branch, FileEdit, Issue, User

ODD_BRANCHES = ["team/sub/fix", "-x", "50%2F+a&b=c#d", "größe/修正", "{a};'$(b)'\"", "v1.2.json"]
github_only = pytest.mark.parametrize("forge_name", ["github"])


async def list_refs(remote):
    login = base64.b64encode(f"{remote.username}:{remote.password}".encode()).decode()
    settings = {"http.extraHeader": f"Authorization: Basic {login}", "http.followRedirects": "false"}
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_COUNT": "2", "GIT_TERMINAL_PROMPT": "0"}
    for index, (key, value) in enumerate(settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    git = await asyncio.create_subprocess_exec(
        "git", "ls-remote", remote.url, env=environment, stdout=asyncio.subprocess.PIPE
    )
    return (await git.communicate())[0].decode()


@pytest.mark.parametrize("site_options", [{"bot_login": "helper"}])
async def test_we_know_our_own_account_and_ask_once(stage):
    identities = await asyncio.gather(*(stage.forges.open(stage.repo.model).identity() for _ in range(5)))
    comment = await stage.forge.post(
        (await stage.repo.open_issue(stage.author, "Bug")).number, "Hi", issue=True
    )

    assert {identity.user for identity in identities} == {stage.site.bot.model}
    assert comment.author.id == stage.site.bot.id
    assert identities[0].email.startswith(str(stage.site.bot.id))
    assert len(stage.site.requests_for("GET .*/user")) == 1


async def test_write_access_counts_by_any_route_and_is_read_afresh(stage):
    inherited, reader = stage.site.add_user("inherited"), stage.site.add_user("reader")
    stage.repo.grant(inherited, "write", inherited=True)
    stage.repo.grant(reader, "triage")
    people = [stage.author, stage.maintainer, inherited, reader, stage.outsider]

    assert [await stage.forge.can_write(user.model) for user in people] == [True, True, True, False, False]
    assert not await stage.forge.can_write(User(1, stage.author.login))
    assert not await stage.forge.can_write(stage.site.add_user("scanner", bot=True).model)
    stage.repo.grant(stage.author, "read")
    assert not await stage.forge.can_write(stage.author.model)


async def test_a_bot_is_known_whatever_its_name(stage):
    helper = stage.site.add_user("dependency-helper", bot=True)
    change, _ = await stage.open_change(user=helper)
    author = (await stage.forge.change(change.number)).author

    assert [await stage.forge.is_bot(user) for user in (author, stage.author.model, author)] == [
        True,
        False,
        True,
    ]
    assert len(stage.site.requests_for(f"GET .*/users/{helper.id}")) <= 1


async def test_only_those_whom_the_branch_allows_may_merge(stage):
    stage.repo.grant(stage.site.bot, "maintain")
    people = [stage.outsider.model, stage.author.model, stage.maintainer.model]
    assert [await stage.forge.may_merge(user, "main") for user in people] == [False, True, True]
    assert not await stage.forge.may_merge(stage.maintainer.model, "nothing")

    stage.repo.protect("ma*")

    # Protection on GitLab is for Maintainers by default; on GitHub it leaves merging to any writer.
    assert [await stage.forge.may_merge(user, "main") for user in people] == [False, stage.on_github, True]


async def test_only_enrolled_repositories_are_served(stage):
    hidden = await stage.site.create_repository("acme/hidden", installed=False)
    foreign = await stage.site.create_repository("strangers/app", private=False)
    foreign.grant(stage.site.bot, "read")

    assert await stage.forge.is_enrolled()
    assert not await stage.forges.open(hidden.model).is_enrolled()
    assert not await stage.forges.open(foreign.model).is_enrolled()

    hidden.installed = True
    hidden.grant(stage.site.bot, "write")
    assert await stage.forges.open(hidden.model).is_enrolled()


@pytest.mark.parametrize(
    ("forge_name", "site_options"),
    [("github", {}), ("github", {"personal_token": True}), ("gitlab", {"prefix": "/code/gitlab"})],
)
async def test_a_repository_is_found_by_path_and_git_can_reach_it(stage):
    repo = await stage.forges.find(stage.site.name, stage.repo.path)
    forge = stage.forges.open(repo)
    remote = await forge.remote()

    assert repo == stage.repo.model
    assert await stage.forges.problems() == []
    assert await forge.is_enrolled()
    assert (await forge.identity()).user.id == stage.site.bot.id
    assert stage.repo.head() in await list_refs(remote)
    assert remote.password in stage.forges.secrets()
    assert remote.password not in f"{remote.url} {remote!r}"
    with pytest.raises(NotFound):
        await stage.forges.find(stage.site.name, "acme/nothing")


@pytest.mark.parametrize(
    ("forge_name", "site_options"), [("github", {}), ("github", {"personal_token": True}), ("gitlab", {})]
)
async def test_a_renamed_repository_keeps_working_even_once_its_name_is_taken(stage):
    change, _ = await stage.open_change()
    old_path = stage.repo.path
    stage.repo.rename("acme/renamed")

    await stage.forge.post(change.number, "Soon after")
    stage.pass_time(minutes=2)
    await stage.site.create_repository(old_path, {"rows.txt": "an impostor"})
    remote = await stage.forge.remote()
    await stage.forge.post(change.number, "Later")

    assert remote.url.endswith("/acme/renamed.git")
    assert change.head in await list_refs(remote)
    assert [thread.comments[0].body for thread in await stage.forge.threads(change.number)] == [
        "Soon after",
        "Later",
    ]


@github_only
@pytest.mark.parametrize("site_options", [{}, {"personal_token": True}])
async def test_a_repository_that_takes_our_old_name_unseen_is_not_taken_for_ours(stage):
    change, _ = await stage.open_change()
    stage.repo.rename("acme/renamed")
    impostor = await stage.site.create_repository("acme/app", private=False)
    await impostor.open_change(stage.outsider, "other", {"a": "a"})
    stage.pass_time(minutes=2)

    with suppress(RetryLater):
        assert (await stage.forge.change(1)).head == change.head
    await stage.forge.post(1, "Hello")

    assert [comment.body for comment in change.bot_comments] == ["Hello"]


async def test_any_branch_name_works(stage):
    for name in ODD_BRANCHES:
        head = await stage.repo.push(stage.author, name, {"new.txt": name})
        opened = await stage.forge.open_change(name, "main", "A title", "")

        assert await stage.forge.branch(name) == Branch(name, head, protected=False)
        assert [change.number for change in await stage.forge.changes_from(name)] == [opened.number]
        assert await stage.forge.pushers(opened) == {stage.author.id}


async def test_branches_are_read_with_their_protection(stage):
    stage.repo.protect("main")

    assert await stage.forge.default_branch() == "main"
    assert await stage.forge.branch("main") == Branch("main", stage.repo.head(), protected=True)
    assert await stage.forge.branch("nothing") is None

    await stage.repo.push(stage.author, "trunk", {"new.txt": ""})
    stage.repo.default_branch = "trunk"
    stage.pass_time(seconds=61)
    assert await stage.forge.default_branch() == "trunk"


async def test_files_come_from_the_default_branch_byte_for_byte(stage):
    files = {"a dir/größe #1?.yml": b"\xef\xbb\xbfa: \xe9\r\n", "empty": b"", "big.json": b"[1]" * 400_000}
    await stage.repo.push(stage.author, "main", files)
    await stage.repo.push(stage.author, "feature", {"only-here": "x"})

    assert {path: await stage.forge.read_file(path) for path in files} == files
    assert await stage.forge.read_file("only-here") is None
    assert await stage.forge.read_file("a dir") is None


async def test_a_repository_that_is_gone_is_not_one_without_files(stage):
    await stage.forge.default_branch()
    stage.repo.deleted = True
    stage.pass_time(seconds=61)

    for read in (stage.forge.read_file("x"), stage.forge.issue(1), stage.forge.can_write(stage.author.model)):
        with pytest.raises(NotFound):
            await read


async def test_only_a_public_issue_is_an_issue(stage):
    issue = await stage.repo.open_issue(stage.outsider, "It breaks", "Badly")
    if stage.on_github:
        other = (await stage.open_change())[0]
    else:
        other = await stage.repo.open_issue(stage.author, "Private", confidential=True)

    assert await stage.forge.issue(issue.number) == Issue(
        1, "It breaks", "Badly", issue.url, stage.outsider.model
    )
    assert await stage.forge.issue(other.number) is None
    assert await stage.forge.issue(99) is None


async def test_a_demand_for_signed_commits_is_seen(stage):
    assert not await stage.forge.requires_signed_commits("main")

    stage.repo.signed_commits_only = True
    stage.pass_time(seconds=61)
    assert await stage.forge.requires_signed_commits("main")


@github_only
async def test_classic_branch_protection_can_demand_signatures_too(stage):
    stage.repo.protect("main", signed=True, ruleset=False)

    assert await stage.forge.requires_signed_commits("main")
    assert not await stage.forge.requires_signed_commits("other")


async def test_the_forge_signs_a_commit_only_on_the_expected_parent(stage):
    change, before = await stage.open_change()
    edits = [
        FileEdit("rows.txt", b"\xff\r\n"),
        FileEdit("a/new", b"", new=True),
        FileEdit("old name.txt", None),
    ]

    sha = await stage.forge.commit_signed("feature", before.head, "Fix it\n\nBecause.\n", edits)
    with pytest.raises(Superseded):
        await stage.forge.commit_signed("feature", before.head, "Again", [FileEdit("b", b"", new=True)])

    commit = (await change.commits())[-1]
    assert (commit.sha, commit.parents, commit.message.strip()) == (sha, (before.head,), "Fix it\n\nBecause.")
    assert sha in stage.site.signed
    assert [await stage.repo.git.read(sha, edit.path) for edit in edits] == [edit.content for edit in edits]


async def test_a_signed_commit_never_drops_a_files_executable_bit(stage):
    change, before = await stage.open_change()
    commit = stage.forge.commit_signed("feature", before.head, "Add", [FileEdit("run", b"true", True, True)])

    if stage.on_github:
        with pytest.raises(Refused, match="executable"):
            await commit
        assert change.head == before.head
    else:
        assert b"100755" in await stage.repo.git.run("ls-tree", await commit, "run")
