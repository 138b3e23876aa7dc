import pytest

from pipeline_worker.errors import BadInput, Refused, Superseded
from pipeline_worker.git import LogEntry
from tests.git.origin import BOT


@pytest.fixture
def base(origin):
    return origin.commit({"a": "1\n", "b": "1\n"})


@pytest.fixture
async def fix(origin, clone, base):
    """A commit of ours that the forge has not seen."""
    tree = await clone.tree(origin.commit({"a": "fixed\n"}, base, branch="source"))
    return await clone.commit(tree, [base], "Fix it\n\nSigned-off-by: The bot", BOT)


async def test_a_push_can_be_repeated(host, origin, clone, base, fix):
    await clone.push(fix, "main", base)
    await clone.push(fix, "main", base)

    assert origin.head("main") == fix
    assert await clone.log(base, fix) == [
        LogEntry(fix, BOT.name, BOT.email, "Fix it\n\nSigned-off-by: The bot")
    ]


@pytest.mark.parametrize("branch", ["-f", "--force=x", "a;$(id)`id`'\"", "+é/文", "HEAD", "refs/tags/x", "@"])
async def test_any_legal_branch_name_works(origin, clone, fix, branch):
    await clone.push(fix, branch, None)

    assert origin.head(branch) == await clone.fetch_branch(branch) == fix


async def test_a_persons_commit_is_never_overwritten(origin, clone, base, fix):
    theirs = origin.commit({"b": "theirs\n"}, base)

    for expected in (base, None):
        with pytest.raises(Superseded):
            await clone.push(fix, "main", expected)
    with pytest.raises(BadInput):
        await clone.push(fix, "main", theirs)
    with pytest.raises(Superseded):
        await clone.push(fix, "deleted", base)
    assert origin.head("main") == theirs


async def test_a_push_that_loses_the_race_at_the_last_moment_is_superseded(host, origin, clone, base, fix):
    async def push_first(request):
        if request.path.endswith("git-receive-pack"):
            origin.commit({"b": "theirs\n"}, base)

    host.before = push_first
    with pytest.raises(Superseded):
        await clone.push(fix, "main", base)


async def test_a_push_that_arrives_twice_succeeds(host, origin, clone, base, fix):
    async def land_the_first_copy(request):
        if request.path.endswith("git-receive-pack"):
            origin.git("receive-pack", "--stateless-rpc", ".", stdin=await request.read())

    host.before = land_the_first_copy
    await clone.push(fix, "main", base)

    assert origin.head("main") == fix


async def test_a_refusal_gives_the_servers_reason(host, origin, clone, base, fix):
    hook = origin.folder / "hooks/pre-receive"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\necho Commits must be signed; exit 1\n")
    hook.chmod(0o755)

    with pytest.raises(Refused, match="Commits must be signed"):
        await clone.push(fix, "main", base)


async def test_a_draft_is_reapplied_unless_it_conflicts(origin, clone, base, fix):
    tree = await clone.reapply(base, await clone.tree(fix), origin.commit({"b": "theirs\n"}, base))

    assert await clone.read_many(tree, ["a", "b"]) == {"a": b"fixed\n", "b": b"theirs\n"}
    assert await clone.reapply(base, fix, origin.commit({"a": "theirs\n"}, base)) is None


async def test_a_merge_names_its_conflicts_and_leaves_markers(origin, clone, base, fix):
    merged = await clone.merge(fix, origin.commit({"a": "theirs\n", "b": "theirs\n"}, base))

    assert merged.conflicts == ("a",)
    assert b"<<<<<<<" in await clone.read(merged.tree, "a")
    assert await clone.read(merged.tree, "b") == b"theirs\n"


async def test_a_conflict_with_no_markers_is_still_a_conflict(origin, clone):
    base = origin.commit({"old/a": "a\n", "old/b": "b\n"})
    split = origin.commit({"old/a": None, "old/b": None, "one/a": "a\n", "two/b": "b\n"}, base)

    assert (await clone.merge(split, origin.commit({"old/c": "c\n"}, base))).conflicts


async def test_restrict_keeps_only_the_named_files_changes(origin, clone, base):
    head = origin.commit({"a": None, "b": "2\n", "*": "new\n"}, base)

    tree = await clone.restrict(base, head, ["a", "*"])

    assert await clone.read_many(tree, await clone.files(tree)) == {"b": b"1\n", "*": b"new\n"}


async def test_another_worker_pushes_from_a_bundle(origin, cache, clone, base, fix):
    data = await clone.bundle(fix, [base])

    async with cache.open("elsewhere", origin.remote) as other:
        await other.unbundle(data)
        await other.unbundle(await clone.bundle(base, [base]))
        await other.push(fix, "main", base)

    assert origin.head("main") == fix
