-- Every change to a lane is one call of this script, and so atomic.
--
-- A lane with anything left to do is always in `due`, scored by when a worker should look at it: now, at
-- a run's timer, or when its lease lapses. The arq job is only a hint that saves waiting for the sweep.
local operation, request, job, blob = ARGV[1], cjson.decode(ARGV[2]), ARGV[3], ARGV[4]
local due, now = 'pw:lanes:due', request.now

local function state(lane) return 'pw:lane:' .. lane end
local function lease(lane) return 'pw:lease:' .. lane end
local function inbox(lane) return 'pw:inbox:' .. lane end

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
  redis.call('ZADD', 'pw:running:' .. request.repo, now + request.lease, request.lane)
  return redis.call('HGETALL', inbox(request.lane))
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
  if redis.call('ZCARD', running) >= request.cap then
    redis.call('ZADD', line, 'NX', now, lane)
    redis.call('ZADD', due, now + request.lease, lane)
    return nil
  end
  redis.call('ZREM', line, lane)
  local held = redis.call('HGET', state(lane), 'held') or ''
  redis.call('HSET', state(lane), 'held', 1)
  redis.call('PERSIST', state(lane))
  return {request.token, request.repo, held, redis.call('HGET', state(lane), 'state') or '', renew()}
end

function operations.beat()
  if holds() then return renew() end
end

function operations.save()
  if not holds() then return nil end
  redis.call('HSET', state(request.lane), 'state', blob)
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
  redis.call('ZREM', 'pw:running:' .. request.repo, lane)
  local next_in_line = redis.call('ZPOPMIN', 'pw:line:' .. request.repo)[1]
  if next_in_line then hint(next_in_line) end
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
