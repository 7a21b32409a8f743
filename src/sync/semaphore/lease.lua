-- Gives a lease at least `time` from now, or else false and when it ended. It always writes, for WAIT's sake.
local function keepLease(holder, time, key, leases, record)
  local deadline = tonumber(call('zscore', leases, holder))
  if not deadline or deadline <= millis() then
    return false, deadline
  end
  if time ~= '0' then
    -- A server whose memory is full accepts ZADD only from a script that has written already.
    local hadTtl = call('persist', leases) == 1
    call('zadd', leases, digits(math.max(deadline + 1, millis() + time)), holder)
    if hadTtl and not shareTtl(key, leases, record) then
      call('persist', record)
    end
  end
  return true
end

local function grantLeases(key, holders, time, setup, size, turn, ...)
  local leases, record = sideKeys()
  local kept, ended = keepLease(holders[1], time, key, leases, record)
  if kept then
    return 1
  end
  if ended or #holders > 1 then
    -- An earlier copy's leases may have ended. Writing over them would lose their permits.
    reclaim(key, sibling('redisson_sc', turn))
  end
  local reply, refusal = withdraw(key, setup, size, turn, ...)
  if reply then
    for _, holder in ipairs(holders) do
      call('zadd', leases, digits(millis() + time), holder)
    end
    shareTtl(key, leases, record)
  end
  return reply or refusal
end

function ops.lease(key, holder, time, ...)
  return grantLeases(key, { holder }, time, ...)
end

-- `owners` is 16 bytes for each permit.
function ops.leaseEach(key, owners, time, ...)
  local holders = {}
  for at = 1, #owners, 16 do
    holders[#holders + 1] = string.sub(owners, at, at + 15)
  end
  return grantLeases(key, holders, time, ...)
end

-- A migrating Cluster slot may refuse a call that declares several keys. So where it can, a renewal declares only
-- the leases, and names the keys that it needs for a semaphore with a TTL.
function ops.renew(first, holder, time, key, record)
  if key then
    return keepLease(holder, time, key, first, record) and 1 or 0
  end
  return keepLease(holder, time, first, sideKeys()) and 1 or 0
end
