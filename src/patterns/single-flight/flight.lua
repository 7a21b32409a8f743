-- A lock whose holder, the runner, leaves an outcome for those who wait. A flight lasts until a runner finishes
-- it, so one that takes over from a dead runner goes on under the same id.
-- Side keys: the record of the present flight or of the kept value, and then the outcome of one flight.

-- Writes without changing anything, so that WAIT confirms that the replicas have what we are about to give out.
local function touch(key)
  prolong(key, '1')
end

-- The caller follows a flight if it has passed a key for that flight's outcome.
function ops.start(key, owner, lease, recordTtl, fingerprint, retention)
  local record, followed = sideKeys()
  if followed then
    local outcome, endedAt = unpack(call('hmget', followed, 'outcome', 'endedAt'))
    if outcome then
      touch(followed)
      return { 'ended', outcome, math.max(micros() - endedAt, 0) }
    end
  end
  local first, kept, id, awaited = unpack(call('hmget', record, 'fingerprint', 'outcome', 'id', 'awaited'))
  if first and first ~= fingerprint then
    return { 'mismatch' }
  elseif kept then
    touch(record)
    return { 'ended', kept, 0 }
  end
  local ttl = exclusiveTtl(key)
  if ttl and not retake(key, owner, lease) then
    if not id then
      -- An ordinary lock has the name.
      return -(ttl + 1)
    end
    call('hset', record, 'awaited', digits(math.max(tonumber(awaited) or 0, tonumber(retention))))
    return { 'running', id, ttl + 1 }
  end
  if not ttl then
    take(key, owner, lease)
  end
  if id then
    prolong(record, recordTtl)
    return { 'granted', id }
  end
  call('hset', record, 'id', owner, 'fingerprint', fingerprint)
  call('pexpire', record, recordTtl)
  return { 'granted', owner }
end

function ops.renew(key, owner, lease, recordTtl)
  if not retake(key, owner, lease) then
    return 0
  end
  prolong((sideKeys()), recordTtl)
  return 1
end

-- `retention` is 0 unless the runner's own client has waiters. If nobody waits, no copy is stored for waiters.
ops.finish = withReceipt(function(key, owner, channel, fingerprint, keepFor, retention, outcome)
  if call('hdel', key, owner) == 0 then
    return 0
  end
  local record, copy = sideKeys()
  retention = math.max(tonumber(call('hget', record, 'awaited')) or 0, tonumber(retention))
  if retention > 0 then
    call('hset', copy, 'outcome', outcome, 'endedAt', digits(micros()))
    call('pexpire', copy, digits(retention))
  end
  call('del', record)
  if keepFor ~= '0' then
    call('hset', record, 'fingerprint', fingerprint, 'outcome', outcome)
    call('pexpire', record, keepFor)
  end
  publish(channel, '0')
  return 1
end)

-- Leaves the flight to a waiter. One in which no work has begun, and for which nobody waits, is forgotten.
function ops.abandon(key, owner, channel, began)
  if call('hdel', key, owner) == 0 then
    return 0
  end
  local record = sideKeys()
  local id, awaited = unpack(call('hmget', record, 'id', 'awaited'))
  if id == owner and not awaited and began == '0' then
    call('del', record)
  end
  publish(channel, '0')
  return 1
end
