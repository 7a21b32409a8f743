-- A lock that is also refused if the job has run. Side key: the last run, a hash of its owner, its start
-- and the latest tick, and of the start and tick before, in case it is undone.
local TICK_MEMORY = 7 * 24 * 3600 * 1000

-- `tick` is '' unless it runs by tick.
function ops.start(key, owner, lease, within, tick)
  local record = sideKeys()
  local ttl = exclusiveTtl(key)
  if ttl then
    return retake(key, owner, lease) and 1 or 0
  end
  if within == '0' and tick == '' then
    take(key, owner, lease)
    return 1
  end
  local last = call('hmget', record, 'owner', 'startedAt', 'tick')
  local memory = tonumber(within)
  if tick ~= '' then
    memory = TICK_MEMORY + tick - millis()
  end
  -- The same owner means that this very attempt was granted before, and its lease ended unseen.
  if last[1] ~= owner then
    local tooSoon = last[2] and millis() - last[2] < tonumber(within)
    if tooSoon or (tick ~= '' and (memory <= 0 or tonumber(tick) <= (tonumber(last[3]) or -1))) then
      return 0
    end
    call('hset', record, 'owner', owner, 'startedAt', digits(millis()), 'tick', tick ~= '' and tick or last[3] or '',
      'startedBefore', last[2] or '0', 'tickBefore', last[3] or '')
    prolong(record, digits(tick ~= '' and math.max(memory, TICK_MEMORY) or memory))
  end
  take(key, owner, lease)
  return 1
end

function ops.finish(key, owner, channel, undo)
  local record = sideKeys()
  if undo then
    local last = call('hmget', record, 'owner', 'startedBefore', 'tickBefore')
    if last[1] == owner and last[2] == '0' then
      call('del', record)
    elseif last[1] == owner then
      call('hset', record, 'owner', '', 'startedAt', last[2], 'tick', last[3])
    end
  end
  local released = call('hdel', key, owner)
  if released == 1 then
    -- For locks of the same name.
    publish(channel, '0')
  end
  return released
end
