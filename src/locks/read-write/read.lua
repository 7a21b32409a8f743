local function setMarkers(owner, from, to, lease)
  local prefix = markerPrefix(owner) .. owner .. MARKER
  for hold = from, to do
    if lease then
      call('set', prefix .. hold, '1', 'px', lease)
    else
      call('del', prefix .. hold)
    end
  end
end

-- `writer` is the field of the caller's own write hold, if it has one.
function ops.acquireRead(key, owner, lease, intent, writer)
  local marker, order = sideKeys()
  local ttl, mode = readWriteState(key)
  local anyWaiting, firstWriter = waiting()
  local entitled = mode and (call('hexists', key, owner) == 1 or call('hexists', key, writer) == 1)
  local heldBack = firstWriter and call('zscore', order, owner) ~= ADMITTED
  if not entitled and (mode == 'write' or heldBack) then
    return refuse(owner, WAITING, intent, ttl)
  end
  if anyWaiting then
    dropWaiter(owner)
  end
  if mode and call('hlen', key) > FEW_READERS then
    -- Or readers that let their leases lapse would pile up in a lock that is never free.
    pruneReaders(key, owner, call('hrandfield', key, 2, 'withvalues'))
  end
  call('hset', key, 'mode', mode or 'read', owner, '1')
  call('set', marker, '1', 'px', lease)
  prolong(key, lease)
  return 1
end

-- Also sets the hold count, if one is given.
function ops.renewRead(key, owner, lease, count)
  local old, ttl = tonumber(call('hget', key, owner)), call('pttl', (sideKeys()))
  if not old or ttl < 0 then
    return 0
  end
  lease = digits(math.max(ttl, tonumber(lease), 1))
  prolong(key, lease)
  setMarkers(owner, 1, tonumber(count) or old, lease)
  if count then
    call('hset', key, owner, count)
    setMarkers(owner, count + 1, old)
  end
  return 1
end

function ops.releaseRead(key, owner, channel)
  local count = call('hget', key, owner)
  if not count then
    return 0
  end
  local live = call('del', (sideKeys()))
  setMarkers(owner, 2, tonumber(count))
  call('hdel', key, owner)
  if call('hlen', key) <= FEW_READERS and call('hget', key, 'mode') == 'read' and not settleReaders(key, owner) then
    publish(channel, '0')
  end
  return live
end
