"""The shelf in Redis. Each call but `revise` and `erase` is one round trip."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import cast

from arq import ArqRedis
from msgspec import json
from redis.asyncio.client import Pipeline

# Each key is a hash of holder -> "share expiry".
_RESERVE = """
local holder, share, now, expiry = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
for index, key in ipairs(KEYS) do
  local holds, held = redis.call('HGETALL', key), 0
  for at = 1, #holds, 2 do
    local dollars, lapses = string.match(holds[at + 1], '(%S+) (%S+)')
    if holds[at] ~= holder and tonumber(lapses) > now then held = held + tonumber(dollars) end
  end
  if held > 0 and held + share > tonumber(ARGV[4 + index]) then return 0 end
end
for _, key in ipairs(KEYS) do
  redis.call('HSET', key, holder, ARGV[2] .. ' ' .. expiry)
  redis.call('EXPIRE', key, 172800)
end
return 1
"""
# Finding the new content there counts as done, since a command whose answer was lost is sent again.
_SWAP = """
local found = redis.call('GET', KEYS[1])
if found ~= ARGV[3] and found ~= (ARGV[1] == '1' and ARGV[2]) then return 0 end
redis.call('SET', KEYS[1], ARGV[3])
if ARGV[4] ~= '0' then redis.call('PEXPIRE', KEYS[1], ARGV[4]) end
return 1
"""
_SUMS = """
local sums = {}
for _, key in ipairs(KEYS) do
  local row = redis.call('HGETALL', key)
  for at = 1, #row, 2 do sums[row[at]] = (sums[row[at]] or 0) + tonumber(row[at + 1]) end
end
return cjson.encode(sums)
"""


class RedisShelf:
    def __init__(self, redis: ArqRedis, now: Callable[[], float]) -> None:
        self.redis, self._now = redis, now
        self._reserve, self._swap = redis.register_script(_RESERVE), redis.register_script(_SWAP)

    async def put(self, key: str, content: bytes, seconds: float | None) -> None:
        await self.redis.set(key, content, px=_millis(seconds) or None)

    async def get(self, key: str) -> bytes | None:
        return cast(bytes | None, await self.redis.get(key))

    async def delete(self, *keys: str) -> None:
        if keys:
            await self.redis.unlink(*keys)

    async def revise(self, key: str, change: Callable[[bytes | None], bytes], seconds: float | None) -> bytes:
        while True:
            old = await self.get(key)
            new = change(old)
            if await self._swap([key], [int(old is not None), old or b"", new, _millis(seconds)]):
                return new

    async def append(self, caps: Mapping[str, int], entry: bytes | Sequence[bytes], seconds: float) -> None:
        batch = self.redis.pipeline(transaction=False)
        for key, cap in caps.items():
            batch.rpush(key, *([entry] if isinstance(entry, bytes) else entry))
            batch.ltrim(key, -cap, -1)
        await _keep(batch, list(caps), seconds)

    async def entries(self, key: str, last: int = 0, skip: int = 0) -> list[bytes]:
        first = -(last + skip) if last else 0
        return await cast(Awaitable[list[bytes]], self.redis.lrange(key, first, -1 - skip))

    async def add(self, keys: Sequence[str], amounts: Mapping[str, float], seconds: float | None) -> None:
        batch = self.redis.pipeline()
        for key in keys:
            for name, amount in amounts.items():
                batch.hincrbyfloat(key, name, amount)
        await _keep(batch, keys, seconds)

    async def assign(self, keys: Sequence[str], name: str, amount: float, seconds: float) -> None:
        batch = self.redis.pipeline()
        for key in keys:
            batch.hset(key, name, str(amount))
        await _keep(batch, keys, seconds)

    async def counters(self, keys: Sequence[str], *, clear: bool = False) -> list[dict[str, float]]:
        batch = self.redis.pipeline(transaction=clear)
        for key in keys:
            batch.hgetall(key)
        if clear:
            batch.delete(*keys)
        rows = (await batch.execute())[: len(keys)]
        return [{name.decode(): float(amount) for name, amount in row.items()} for row in rows]

    async def sums(self, groups: Sequence[Sequence[str]]) -> list[dict[str, float]]:
        batch = self.redis.pipeline(transaction=False)
        for keys in groups:
            batch.eval(_SUMS, len(keys), *keys)
        return [json.decode(row, type=dict[str, float]) for row in await batch.execute()]

    async def reserve(self, left: Mapping[str, float], holder: str, share: float, until: float) -> bool:
        return bool(await self._reserve(list(left), [holder, share, self._now(), until, *left.values()]))

    async def drop(self, keys: Sequence[str], name: str) -> None:
        batch = self.redis.pipeline()
        for key in keys:
            batch.hdel(key, name)
        await batch.execute()

    async def erase(self, repo_key: str, spared: Collection[str] = ()) -> None:
        found = self.redis.scan_iter(f"pw:*:{repo_key}*", count=2000)
        named = [key.decode() async for key in found if f":{repo_key}:".encode() in key + b":"]
        await self.delete(*[key for key in named if key[key.index(repo_key) :] not in spared])


def _millis(seconds: float | None) -> int:
    return 0 if seconds is None else max(1, int(seconds * 1000))


async def _keep(batch: Pipeline, keys: Sequence[str], seconds: float | None) -> None:
    if seconds is not None:
        for key in keys:
            batch.pexpire(key, _millis(seconds))
    await batch.execute()
