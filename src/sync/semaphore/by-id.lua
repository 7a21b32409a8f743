-- For callers that know only a permit's id. They have no deadline of their own, and learn here that it has passed.

local function holderOf(id)
  return (string.gsub(id, '..', function(hex)
    return string.char(tonumber(hex, 16))
  end))
end

-- Gives nil if the lease is unknown or has ended.
local function timeLeft(holder)
  local left = (tonumber(call('zscore', (sideKeys()), holder)) or 0) - millis()
  return left > 0 and left or nil
end

ops.revoke = withReceipt(function(key, channel, _, id)
  local holder = holderOf(id)
  reclaim(key, channel)
  return timeLeft(holder) and ops.endLease(key, channel, '1', '0', holder, '1') or 0
end)

function ops.leaseTime(_, _, _, id)
  return timeLeft(holderOf(id)) or 0
end

-- Gives -1 for a lease that this would shorten: its holder would go on trusting the old one.
ops.prolong = withReceipt(function(key, _, _, id, time)
  local holder = holderOf(id)
  -- A renewal may have added a millisecond, only in order to write.
  if (timeLeft(holder) or 0) > time + 1 then
    return -1
  end
  return keepLease(holder, time, key, sideKeys()) and 1 or 0
end)

-- Checks a lease that was granted at least `age` microseconds ago. Gives -1 if it has gone from a semaphore that
-- is still the same, which means that someone released it.
function ops.trace(key, holder, age)
  if timeLeft(holder) then
    return 1
  end
  local setUpAt = tonumber(readRecord().generation) or 0
  return counterAt(key) and setUpAt <= micros() - age and -1 or 0
end
