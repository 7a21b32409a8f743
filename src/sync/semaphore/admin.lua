function ops.available(key, channel, setup)
  return freePermits(key, channel, setup) or 0
end

function ops.acquired(key, channel, setup)
  freePermits(key, channel, setup)
  return (leased(1))
end

ops.delete = withReceipt(function(key, channel)
  -- These fail on keys that are not a semaphore's.
  counterAt(key)
  leased(1)
  local leases, record = sideKeys()
  local deleted = call('del', key, leases)
  call('del', record)
  -- A waiter with a `permits` option can now set it up again.
  publish(channel, '0')
  return math.min(deleted, 1)
end)
