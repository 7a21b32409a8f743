-- For a caller that knows only the permit's id, and so cannot tell a resent request from a second one.
ops.revoke = withReceipt(function(key, channel, _, id)
  local holder = string.gsub(id, '..', function(hex)
    return string.char(tonumber(hex, 16))
  end)
  -- Such a caller has no deadline of its own, and learns here that the lease had ended.
  freePermits(key, channel, '')
  return ops.endLease(key, channel, '1', '0', holder)
end)

function ops.available(key, channel, initial)
  return freePermits(key, channel, initial) or 0
end

function ops.acquired(key, channel, initial)
  freePermits(key, channel, initial)
  return leased()
end

ops.add = withReceipt(function(key, channel, initial, size, kept)
  if not counterAt(key) and initial ~= '' then
    freePermits(key, channel, initial)
  end
  return deposit(key, channel, size, kept)
end)

ops.trySet = withReceipt(function(key, channel, _, total)
  return not freePermits(key, channel, '') and create(key, channel, tonumber(total)) and 1 or 0
end)

ops.set = withReceipt(function(key, channel, _, total)
  freePermits(key, channel, '')
  create(key, channel, tonumber(total))
  return 1
end)

ops.drain = withReceipt(function(key, channel, initial)
  local free = freePermits(key, channel, initial)
  if not free or free <= 0 then
    return 0
  end
  call('decrby', key, digits(free))
  return free
end)

ops.delete = withReceipt(function(key, channel)
  -- Fails on keys that are not a semaphore's.
  freePermits(key, channel, '')
  local deleted = call('del', key, (sideKeys()))
  -- A waiter with a `permits` option can now set it up again.
  publish(channel, '0')
  return math.min(deleted, 1)
end)
