-- Gives a lease at least `time` from now, or else false and when it ended. It always writes, for WAIT's sake.
local function keepLease(holder, time)
  local leases = KEYS[lastKey]
  local deadline = tonumber(call('zscore', leases, holder))
  if not deadline or deadline <= millis() then
    return false, deadline
  end
  if time ~= '0' then
    -- A server whose memory is full accepts ZADD only from a script that has written already.
    call('persist', leases)
    call('zadd', leases, digits(math.max(deadline + 1, millis() + time)), holder)
  end
  return true
end

function ops.lease(key, initial, size, turn, client, intent, holder, time)
  local kept, ended = keepLease(holder, time)
  if kept then
    return 1
  end
  if ended then
    -- An earlier copy's lease. Writing over it would lose its permits.
    freePermits(key, sibling('redisson_sc', turn), initial)
  end
  local reply = withdraw(key, initial, size, turn, client, intent)
  if reply > 0 then
    call('zadd', (sideKeys()), digits(millis() + time), holder)
  end
  return reply
end

function ops.renew(_, holder, time)
  return keepLease(holder, time) and 1 or 0
end
