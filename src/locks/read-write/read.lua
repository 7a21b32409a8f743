-- `writer` is the field of the caller's own write hold, if it has one.
function ops.acquireRead(key, owner, lease, intent, writer, turn, rank)
  local marker, order = sideKeys()
  local ttl, mode = readWriteState(key)
  local anyWaiting, firstWriter = waiting(key, turn)
  local entitled = mode and (call('hexists', key, owner) == 1 or call('hexists', key, writer) == 1)
  if not entitled and mode == 'write' then
    return refuse(owner, WAITING, intent, ttl)
  end
  if not entitled and anyWaiting and call('zscore', order, owner) ~= ADMITTED then
    local reservedFor, goesFirst = reservedForOther(turn, intent, rank)
    if reservedFor or (firstWriter and not goesFirst) then
      return refuse(owner, WAITING, intent, reservedFor or ttl)
    end
  end
  if anyWaiting then
    dropWaiter(owner)
  end
  if mode and call('hlen', key) > FEW_READERS then
    -- Or readers that let their leases lapse would pile up in a lock that is never free.
    pruneSample(key, owner)
  end
  call('hset', key, 'mode', mode or 'read', owner, '1')
  call('set', marker, '1', 'px', lease)
  prolong(key, lease)
  return 1
end

-- What is left of a reader's lease, or nil if it no longer holds.
local function ownLease(key, owner)
  local ttl = call('pttl', (sideKeys()))
  return ttl >= 0 and call('hexists', key, owner) == 1 and math.max(ttl, 1) or nil
end

-- Also sets the hold count, if one is given.
function ops.renewRead(key, owner, lease, count)
  local ttl = ownLease(key, owner)
  if not ttl then
    return 0
  end
  lease = digits(math.max(ttl, tonumber(lease)))
  prolong(key, lease)
  call('pexpire', (sideKeys()), lease)
  if count then
    call('hset', key, owner, count)
  end
  return 1
end

function ops.shortenRead(key, owner, lease, count)
  local ttl = ownLease(key, owner)
  if not ttl then
    return 0
  end
  call('hset', key, owner, count)
  call('pexpire', (sideKeys()), digits(math.min(ttl, tonumber(lease))))
  if call('hget', key, 'mode') == 'read' then
    settleReaders(key, owner)
  end
  return 1
end

function ops.releaseRead(key, owner, channel)
  if call('hdel', key, owner) == 0 then
    return 0
  end
  local live = call('del', (sideKeys()))
  -- If only lapsed readers were seen, a writer looks at the rest.
  if call('hget', key, 'mode') == 'read' and (settleReaders(key, owner) or 0) == 0 then
    publish(channel, '0')
  end
  return live
end
