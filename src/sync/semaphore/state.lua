-- Looks at a semaphore of either kind, and changes nothing. Last side key: the expirable one's leases.
local HOLDERS_SHOWN = 1000

local function hex(bytes)
  return string.format(string.rep('%02x', #bytes), string.byte(bytes, 1, -1))
end

-- Gives the TTL, the free permits, the holders with their permits, and the total if it is known. Gives nothing for
-- a number that has no side key, which may be the application's.
function ops.state(key)
  local ownLeases, record, expirableLeases = sideKeys()
  local free = counterAt(key)
  if not free then
    return {}
  end
  local known, holders, now = call('exists', record) == 1, {}, digits(millis())
  for _, leases in ipairs({ ownLeases, expirableLeases }) do
    local ended = call('zrangebyscore', leases, '-inf', now, 'limit', 0, HOLDERS_SHOWN)
    local live = call('zrangebyscore', leases, '(' .. now, '+inf', 'limit', 0, HOLDERS_SHOWN)
    spend((#ended + #live) / LEASES_PER_STEP)
    known = known or #ended + #live > 0
    free = free + sizeOfAll(ended)
    for _, lease in ipairs(live) do
      table.insert(holders, { #lease == 16 and hex(lease) or lease, sizeOf(lease) })
    end
  end
  return known and { call('pttl', key), free, holders, readRecord().total } or {}
end
