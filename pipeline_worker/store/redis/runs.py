"""The index of runs in Redis.

A run is in one sorted set for each way of filtering it, by repository, state and workflow or by `*` in the
place of any. A page therefore reads only the heads of a few sets, however many runs there are.
"""

import heapq
from collections.abc import Awaitable, Collection, Iterable, Sequence
from itertools import product
from typing import cast

from arq import ArqRedis
from msgspec import json

from pipeline_worker.model import Repo
from pipeline_worker.store.runs import RunQuery, RunView

ANY = "*"
DECIDING = "deciding"
ENDED = "pw:ended:1"
REPOSITORIES = "pw:repositories:1"
PRUNED_AT_ONCE = 200

_LEAVE_SETS = """
local function leave(run)
  local was = redis.call('HMGET', run, 'cursor', 'sets')
  if was[1] then for _, set in ipairs(cjson.decode(was[2])) do redis.call('ZREM', set, was[1]) end end
end
"""
_PUT = (
    _LEAVE_SETS
    + """
local run, id, cursor, sets, view, whole, ended_at = KEYS[1], unpack(ARGV)
if redis.call('HEXISTS', run, 'whole') == 1 then return 0 end
if redis.call('HGET', run, 'sets') ~= sets then
  leave(run)
  for _, set in ipairs(cjson.decode(sets)) do redis.call('ZADD', set, 0, cursor) end
end
redis.call('HSET', run, 'cursor', cursor, 'sets', sets, 'view', view)
redis.call('HSET', KEYS[3], ARGV[7], ARGV[8])
redis.call('SADD', KEYS[4], ARGV[9])
if whole == '' then return 0 end
redis.call('HSET', run, 'whole', whole)
redis.call('ZADD', KEYS[2], ended_at, id)
return 1
"""
)
_REMOVE = (
    _LEAVE_SETS
    + """
for at, id in ipairs(ARGV) do
  leave(KEYS[at + 1])
  redis.call('DEL', KEYS[at + 1])
  redis.call('ZREM', KEYS[1], id)
end
"""
)
# The newest `limit` are all in the `limit` sets with the newest heads, so the others are never read further.
_NEWEST = """
local before, limit, heads, found = ARGV[1], tonumber(ARGV[2]), {}, {}
for _, set in ipairs(KEYS) do
  local head = redis.call('ZREVRANGEBYLEX', set, before, '-', 'LIMIT', 0, 1)[1]
  if head then heads[#heads + 1] = {head, set} end
end
table.sort(heads, function(a, b) return a[1] > b[1] end)
local oldest = #heads > limit and '[' .. heads[limit][1] or '-'
for rank = 1, math.min(#heads, limit) do
  found[rank] = redis.call('ZREVRANGEBYLEX', heads[rank][2], before, oldest, 'LIMIT', 0, limit - rank + 1)
end
return found
"""


class RedisIndex:
    def __init__(self, redis: ArqRedis) -> None:
        self._redis = redis
        self._put, self._remove, self._newest = map(redis.register_script, (_PUT, _REMOVE, _NEWEST))

    async def put(self, view: RunView, whole: bytes = b"") -> bool:
        repo = view.subject.repo
        states = [view.state, ANY, *[DECIDING] * bool(view.offer)]
        sets = json.encode(_sets([repo.key, ANY], states, [view.workflow, ANY]))
        facts = [view.id, view.cursor, sets, json.encode(view), whole, view.updated]
        keys = [_key(view.id), ENDED, REPOSITORIES, _workflows_key(repo.key)]
        return bool(await self._put(keys, [*facts, repo.key, json.encode(repo), view.workflow]))  # type: ignore[list-item]

    async def find(self, query: RunQuery, limit: int) -> list[RunView]:
        states = [DECIDING] if query.deciding else query.states or [ANY]
        sets = _sets([ANY] if query.repos is None else query.repos, states, query.workflows or [ANY])
        found = await self._newest(sets, [f"({query.before}" if query.before else "+", limit])
        batch = self._redis.pipeline(transaction=False)
        for cursor in heapq.nlargest(limit, {cursor for cursors in found for cursor in cursors}):
            batch.hget(_key(cursor.decode().partition("-")[2]), "view")
        return [json.decode(view, type=RunView) for view in await batch.execute() if view]

    async def read(self, ids: Collection[str]) -> list[tuple[RunView, bytes]]:
        batch = self._redis.pipeline(transaction=False)
        for id in ids:
            batch.hmget(_key(id), ["view", "whole"])
        rows = await batch.execute()
        return [(json.decode(view, type=RunView), whole or b"") for view, whole in rows if view]

    async def remove(self, ids: Sequence[str]) -> None:
        await self._remove([ENDED, *map(_key, ids)], ids)

    async def expired(self, ended_before: float, most: int) -> list[str]:
        batch = self._redis.pipeline()
        batch.zcard(ENDED)
        batch.zrange(ENDED, 0, PRUNED_AT_ONCE - 1, withscores=True)
        count, oldest = await batch.execute()
        return [
            id.decode() for rank, (id, at) in enumerate(oldest) if at < ended_before or rank < count - most
        ]

    async def repositories(self) -> list[Repo]:
        stored = await cast(Awaitable[list[bytes]], self._redis.hvals(REPOSITORIES))
        return [json.decode(repo, type=Repo) for repo in stored]

    async def workflows(self, repos: Collection[str] | None) -> list[str]:
        repos = [repo.key for repo in await self.repositories()] if repos is None else repos
        keys = [_workflows_key(repo) for repo in repos]
        names = await cast(Awaitable[list[bytes]], self._redis.sunion(keys)) if keys else []
        return [name.decode() for name in names]

    async def register(self, repo: Repo) -> None:
        await cast(Awaitable[int], self._redis.hset(REPOSITORIES, repo.key, json.encode(repo).decode()))

    async def forget(self, repo: Repo) -> None:
        await cast(Awaitable[int], self._redis.hdel(REPOSITORIES, repo.key))


def _key(id: str) -> str:
    return f"pw:run:1:{id}"


def _workflows_key(repo: str) -> str:
    return f"pw:workflows:1:{repo}"


def _sets(repos: Iterable[str], states: Iterable[str], workflows: Iterable[str]) -> list[str]:
    return [f"pw:runs:1:{':'.join(cell)}" for cell in product(repos, states, workflows)]
