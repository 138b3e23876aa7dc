-- Every change to a lane is one call of this script, and so atomic.
--
-- A lane with anything left to do is always in `due`, scored by when a worker should look at it: now, at
-- a run's timer, or when its lease lapses. The arq job is only a hint that saves waiting for the sweep.
local operation, request, job, blob = ARGV[1], cjson.decode(ARGV[2]), ARGV[3], ARGV[4]
local due, now = 'pw:lanes:due', request.now
-- Lanes that have a turn for long work, those in line for one, and when each repository last had one.
local long, long_line, served = 'pw:long:running', 'pw:long:line', 'pw:long:served'

local function state(lane) return 'pw:lane:' .. lane end
local function lease(lane) return 'pw:lease:' .. lane end
local function inbox(lane) return 'pw:inbox:' .. lane end

local function part(number) return number == 0 and 'state' or 'state:' .. number end
local function last_part(lane) return tonumber(redis.call('HGET', state(lane), 'last_part') or 0) end

local function stored(lane)
  local parts = {}
  for number = 0, last_part(lane) do parts[number + 1] = redis.call('HGET', state(lane), part(number)) or '' end
  return table.concat(parts, '\n')
end

local function hint(lane)
  if redis.call('EXISTS', lease(lane)) == 1 then return end
  -- If this job is lost, the sweep sends another.
  redis.call('ZADD', due, now + request.lease, lane)
  local id = (redis.call('HGET', state(lane), 'token') or '0') .. ':' .. lane
  if redis.call('SET', request.job_prefix .. id, job, 'NX') then
    redis.call('ZADD', request.queue, request.real_ms, id)
    redis.call('PUBLISH', request.queue, '')
  end
end

local function holds()
  return redis.call('GET', lease(request.lane)) == request.token
end

local function renew()
  redis.call('SET', lease(request.lane), request.token, 'PX', math.floor(request.lease * 1000))
  redis.call('ZADD', due, now + request.lease, request.lane)
  local running = redis.call('ZSCORE', long, request.lane) and long or 'pw:running:' .. request.repo
  redis.call('ZADD', running, now + request.lease, request.lane)
  return redis.call('HGETALL', inbox(request.lane))
end

local function leave_short_work()
  redis.call('ZREM', 'pw:running:' .. request.repo, request.lane)
  local next_in_line = redis.call('ZPOPMIN', 'pw:line:' .. request.repo)[1]
  if next_in_line then hint(next_in_line) end
end

-- The oldest in line from the repository that has the fewest turns in hand, and has waited longest for one.
local function next_for_long_work()
  local running, held = redis.call('ZRANGE', long, 0, -1), {}
  if #running >= request.long_cap then return nil end
  for _, lane in ipairs(running) do
    local repo = redis.call('HGET', state(lane), 'repo') or ''
    held[repo] = (held[repo] or 0) + 1
  end
  local best, seen = nil, {}
  for _, entry in ipairs(redis.call('ZRANGE', long_line, 0, -1)) do
    local repo, lane = string.match(entry, '^(%S+) (.*)$')
    if not seen[repo] then
      seen[repo] = true
      local one = {entry = entry, lane = lane, repo = repo, held = held[repo] or 0}
      one.served = tonumber(redis.call('HGET', served, repo) or 0)
      local fits = one.held < tonumber(redis.call('HGET', state(lane), 'long_cap') or 1)
      if fits and (not best or one.held < best.held or (one.held == best.held and one.served < best.served)) then
        best = one
      end
    end
  end
  return best
end

local function give_long_turns()
  redis.call('ZREMRANGEBYSCORE', long, '-inf', now)
  for turn in next_for_long_work do
    redis.call('ZREM', long_line, turn.entry)
    redis.call('ZADD', long, now + request.lease, turn.lane)
    redis.call('HSET', served, turn.repo, redis.call('HINCRBY', served, 'count', 1))
    local wake = redis.call('HGET', state(turn.lane), 'wake')
    if wake and not (operation == 'ask_for_long_turn' and turn.lane == request.lane) then
      local signal = cjson.decode(wake)
      redis.call('HSET', inbox(turn.lane), signal.slot, signal.body)
      hint(turn.lane)
    end
  end
end

local operations = {}

function operations.send()
  for _, signal in ipairs(request.signals) do
    if not signal.idle or redis.call('ZSCORE', due, signal.lane) then
      redis.call('HSET', inbox(signal.lane), signal.slot, signal.body)
      redis.call('HSET', state(signal.lane), 'repo', signal.repo)
      redis.call('PERSIST', state(signal.lane))
      hint(signal.lane)
    end
  end
  if request.ack ~= '' then
    redis.call('ZREM', request.ack_queue, request.ack)
    redis.call('DEL', request.job_prefix .. request.ack)
  end
end

function operations.sweep()
  local lanes = redis.call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, 1000)
  for _, lane in ipairs(lanes) do hint(lane) end
  give_long_turns()
end

function operations.acquire()
  local lane = request.lane
  request.repo = redis.call('HGET', state(lane), 'repo')
  if not request.repo then redis.call('ZREM', due, lane) return nil end
  if redis.call('EXISTS', lease(lane)) == 1 then return nil end
  -- Counted even when refused, so that the next hint gets a job id of its own.
  request.token = tostring(redis.call('HINCRBY', state(lane), 'token', 1))
  local running, line = 'pw:running:' .. request.repo, 'pw:line:' .. request.repo
  redis.call('ZREMRANGEBYSCORE', running, '-inf', now)
  redis.call('ZREM', running, lane)
  if redis.call('ZCARD', running) >= request.cap and not redis.call('ZSCORE', long, lane) then
    redis.call('ZADD', line, 'NX', now, lane)
    redis.call('ZADD', due, now + request.lease, lane)
    return nil
  end
  redis.call('ZREM', line, lane)
  local held = redis.call('HGET', state(lane), 'held') or ''
  redis.call('HSET', state(lane), 'held', 1)
  redis.call('PERSIST', state(lane))
  return {request.token, request.repo, held, stored(lane), renew()}
end

function operations.peek()
  return stored(request.lane)
end

function operations.beat()
  if holds() then return renew() end
end

function operations.ask_for_long_turn()
  if not holds() then return nil end
  if not redis.call('ZSCORE', long, request.lane) then
    redis.call('HSET', state(request.lane), 'long_cap', request.cap, 'wake', cjson.encode(request.wake))
    redis.call('ZADD', long_line, 'NX', now, request.repo .. ' ' .. request.lane)
    give_long_turns()
    if not redis.call('ZSCORE', long, request.lane) then return 0 end
  end
  leave_short_work()
  return 1
end

function operations.save()
  -- A Redis that has restarted may have lost the last parts. Work then goes on from those that it has.
  if not holds() or request.part > last_part(request.lane) + 1 then return nil end
  for number = request.part + 1, last_part(request.lane) do redis.call('HDEL', state(request.lane), part(number)) end
  redis.call('HSET', state(request.lane), part(request.part), blob, 'last_part', request.part)
  for slot, body in pairs(request.handled) do
    if redis.call('HGET', inbox(request.lane), slot) == body then redis.call('HDEL', inbox(request.lane), slot) end
  end
  return renew()
end

function operations.release()
  local lane = request.lane
  if not holds() then return nil end
  redis.call('DEL', lease(lane))
  if request.in_mid_step then
    redis.call('HSET', state(lane), 'held', 0)
  else
    redis.call('HDEL', state(lane), 'held')
  end
  leave_short_work()
  if redis.call('ZREM', long, lane) == 1 then give_long_turns() end
  local timer = request.due ~= cjson.null and request.due
  if redis.call('EXISTS', inbox(lane)) == 1 or (timer and timer <= now) then
    hint(lane)
  elseif timer then
    redis.call('ZADD', due, timer, lane)
  else
    redis.call('ZREM', due, lane)
    redis.call('EXPIRE', state(lane), request.keep)
  end
end

return operations[operation]()
