import asyncio

import psutil
import pytest

from pipeline_worker.errors import NeedsPerson, NotFound, Refused, RetryLater
from pipeline_worker.git import GitCache


async def warm(cache, origin, commit, key="github:1"):
    async with cache.open(key, origin.remote) as clone:
        await clone.fetch(commit)
    await cache.settle()


async def test_an_unused_clone_costs_nothing(cache, origin, tmp_path):
    async with cache.open("github:1", origin.remote):
        pass

    assert origin.asked == 0
    assert not (tmp_path / "data").exists()


async def test_a_warm_cache_needs_two_requests_for_a_new_commit_and_none_for_a_known_one(host, cache, origin):
    old = origin.commit({"a": "1"}, times=100)
    base = origin.commit({"a": "2"}, old, times=5)
    await warm(cache, origin, base)
    head = origin.commit({"a": "3"}, old, branch="topic")
    host.requests.clear()

    async with cache.open("github:1", origin.remote) as clone:
        await clone.fetch(base, old)
        assert not host.requests
        await asyncio.gather(clone.fetch(head), clone.files(head))
        assert await clone.merge_base(base, head) == old

    assert len(host.requests) == 2


async def test_the_first_job_does_not_wait_for_the_full_clone(host, cache, origin):
    fork = origin.commit({"a": "1"}, times=200)
    base, head = origin.commit({"a": "2"}, fork, times=3), origin.commit({"b": "1"}, fork, branch="topic")

    async def stall_full_fetches(request):
        body = await request.read()
        if b"command=fetch" in body and b"deepen" not in body:
            await asyncio.Event().wait()

    host.before = stall_full_fetches
    async with cache.open("github:1", origin.remote) as clone:
        assert await clone.fetch_branch("main") == base
        assert await clone.merge_base(base, head) == fork


@pytest.mark.parametrize("distance", [100, 1200])
async def test_the_merge_base_is_found_however_far_the_base_has_moved(cache, origin, clone, distance):
    fork = origin.commit({"a": "1"}, times=3)
    head = origin.commit({"b": "1"}, fork, branch="topic")
    base = origin.commit({"a": "2"}, fork, times=distance)
    await clone.fetch(base, head)
    await cache.close()

    assert await clone.merge_base(base, head) == fork
    assert await clone.is_ancestor(fork, base)
    assert not await clone.is_ancestor(head, base)
    assert len(await clone.log(fork, base)) == distance


async def test_unrelated_histories_are_explained(origin, clone):
    with pytest.raises(NeedsPerson, match="share no history"):
        await clone.merge_base(origin.commit({"a": "1"}), origin.commit({"b": "1"}, branch="orphan"))


async def test_many_jobs_of_several_workers_share_one_cache(origin, tmp_path):
    base = origin.commit({"a": "0"})
    heads = [origin.commit({"a": str(number)}, base, branch=f"topic{number}") for number in range(1, 31)]
    workers = [GitCache(tmp_path / "git") for _ in range(3)]

    async def job(number):
        async with workers[number % 3].open("github:1", origin.remote) as clone:
            assert await clone.fetch_branch("main") == base
            return await clone.read(heads[number - 1], "a")

    for batch in (range(1, 5), range(5, 31)):
        assert await asyncio.gather(*map(job, batch)) == [b"%d" % number for number in batch]
        await asyncio.gather(*(worker.settle() for worker in workers))
    await warm(workers[0], origin, base)

    assert not list(tmp_path.glob("git/clones/*"))
    assert len(list(tmp_path.glob("git/repositories/*/objects/pack/*.pack"))) <= 24


async def test_idle_caches_are_evicted_but_not_one_in_use(cache, origin, tmp_path):
    head = origin.commit({"a": "1"})
    await warm(cache, origin, head, "idle")
    await warm(cache, origin, head, "busy")

    async with cache.open("busy", origin.remote) as clone:
        await clone.fetch(head)
        await warm(GitCache(tmp_path / "data/git", max_bytes=1), origin, head, "idle")

        assert len(list(tmp_path.glob("data/git/repositories/*"))) == 1
        assert await clone.read(head, "a") == b"1"


async def test_the_token_is_in_no_argument_list_or_file(host, cache, origin, tmp_path):
    seen = []

    async def look(request):
        seen.extend(word for child in psutil.Process().children(recursive=True) for word in words(child))

    def words(process):
        try:
            return process.cmdline()
        except psutil.Error:
            return []

    host.before = look
    await warm(cache, origin, origin.commit({"a": "1"}))

    files = b"".join(path.read_bytes() for path in tmp_path.glob("data/**/*") if path.is_file())
    assert host.url in seen
    for secret in (origin.password, host.credential.split()[1]):
        assert secret not in " ".join(seen)
        assert secret.encode() not in files


async def test_a_renamed_repository_is_followed_but_no_other_host_gets_the_token(host, serve, origin, clone):
    head = origin.commit({"a": "1"})
    origin.url = host.url.replace("origin.git", "old.git")
    other = await serve()

    host.moved_to = other.url
    with pytest.raises(Refused):
        await clone.fetch(head)
    assert [request.headers.get("Authorization") for request in other.requests] == [None]

    host.moved_to = host.url
    assert await clone.read(head, "a") == b"1"


@pytest.mark.parametrize(
    ("status", "error"),
    [(401, Refused), (403, Refused), (404, NotFound), (429, RetryLater), (502, RetryLater)],
)
async def test_failures_are_named_for_what_happens_next(host, origin, clone, status, error):
    host.status = status

    with pytest.raises(error) as raised:
        await clone.fetch_branch("main")

    assert raised.type is error
    assert origin.password not in str(raised.value)


async def test_a_deleted_branch_is_not_found(host, clone):
    with pytest.raises(NotFound):
        await clone.fetch_branch("gone")


async def test_the_users_git_configuration_is_not_read(origin, clone, tmp_path, monkeypatch):
    head = origin.commit({"a": "1"})
    (tmp_path / ".gitconfig").write_text("not a configuration file")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(tmp_path / "absent"))

    assert await clone.read(head, "a") == b"1"
