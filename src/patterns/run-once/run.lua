-- A lock that is also refused if the job has run. Its hold count is 0 until the starter has heard of its grant.
-- Side key: the last run, a hash of its owner, its start and the latest tick. `unfinished` repeats the start
-- until that run succeeds. Each has its earlier value beside it, in case the start is undone.
local TICK_MEMORY, FURTHEST_TICK = 7 * 24 * 3600 * 1000, 10 * 60 * 1000
-- The replies that start.ts names. Those above zero wait for the replicas.
local UNDECIDED, GO, SKIP, TICK_AHEAD = 0, 1, 2, 3

-- WAIT confirms only what this connection wrote, so a reply that must wait for replicas needs a write.
local function onceReplicated(reply)
  local record = sideKeys()
  call('hset', record, 'probe', '')
  call('hdel', record, 'probe')
  return reply
end

local function isRecorded(within, tick)
  return within ~= '0' or tick ~= ''
end

local function hasRun(owner, within, tick, untilSuccess)
  local last = call('hmget', sideKeys(), 'owner', 'startedAt', 'tick', 'unfinished')
  -- The same owner means that this very attempt was granted before, and its lease ended unseen.
  if last[1] == owner or (untilSuccess and last[4] == last[2]) then
    return false
  elseif tick == '' then
    return last[2] and millis() - last[2] < tonumber(within)
  end
  return millis() - tick >= TICK_MEMORY or tonumber(tick) <= (tonumber(last[3]) or -1)
end

-- Gives nothing if `owner` may start. `tick` is '' unless it runs by tick.
local function objection(key, owner, within, tick, untilSuccess)
  if tick ~= '' and tick - millis() > FURTHEST_TICK then
    return TICK_AHEAD
  end
  local ttl = exclusiveTtl(key)
  if not ttl then
    return isRecorded(within, tick) and hasRun(owner, within, tick, untilSuccess) and onceReplicated(SKIP)
  elseif call('hexists', key, owner) == 1 then
    return nil
  elseif untilSuccess then
    return -(ttl + 1)
  end
  return call('hgetall', key)[2] == '0' and UNDECIDED or onceReplicated(SKIP)
end

local function recordStart(owner, within, tick)
  local record, startedAt = sideKeys(), digits(millis())
  local last = call('hmget', record, 'owner', 'startedAt', 'tick', 'unfinished')
  if last[1] == owner then
    return
  end
  call('hset', record, 'owner', owner, 'startedAt', startedAt, 'tick', tick ~= '' and tick or last[3] or '',
    'unfinished', startedAt, 'startedBefore', last[2] or '0', 'tickBefore', last[3] or '', 'unfinishedBefore', last[4] or '')
  prolong(record, tick == '' and within or digits(TICK_MEMORY + math.max(tick - millis(), 0)))
end

function ops.probe(key, owner, _, within, tick, untilSuccess)
  return objection(key, owner, within, tick, untilSuccess) or onceReplicated(GO)
end

function ops.start(key, owner, lease, within, tick, untilSuccess)
  local reply = objection(key, owner, within, tick, untilSuccess)
  if reply then
    return reply
  end
  local recorded = isRecorded(within, tick)
  if recorded then
    recordStart(owner, within, tick)
  end
  call('hset', key, owner, recorded and '0' or '1')
  call('pexpire', key, lease)
  return GO
end

local function recordEnd(owner, ending)
  local record = sideKeys()
  local last = call('hmget', record, 'owner', 'startedBefore', 'tickBefore', 'unfinishedBefore')
  if last[1] ~= owner then
    return
  elseif ending == 'succeeded' then
    call('hset', record, 'unfinished', '')
  elseif last[2] == '0' then
    call('del', record)
  else
    call('hset', record, 'owner', '', 'startedAt', last[2], 'tick', last[3], 'unfinished', last[4])
  end
end

-- `ending` is 'succeeded' or 'undone'. Without it the record stays as it is.
function ops.finish(key, owner, channel, ending)
  if ending then
    recordEnd(owner, ending)
  end
  local released = call('hdel', key, owner)
  if released == 1 then
    publish(channel, '0')
  end
  return released
end
