-- Both semaphores. The key counts the free permits. Side keys: the leases (a sorted set from holder to
-- deadline), then a receipt where there is one. `initial` is the count to set if there is no key, or ''.

local JAVA_MAX = 2147483647

-- A lease in Redisson's set is one permit and 16 bytes. One in ours is longer, and ends in its size.
local function sizeOf(lease)
  return #lease == 16 and 1 or tonumber(string.match(lease, '%*(%d+)$')) or conflict()
end

local function leased()
  local total = 0
  for _, lease in ipairs(call('zrange', (sideKeys()), 0, -1)) do
    total = total + sizeOf(lease)
  end
  return total
end

-- Java wakes that many threads, and fails on a number that is negative or too large.
local function offer(channel, free, send)
  if free > 0 then
    send(channel, digits(free < JAVA_MAX and free or JAVA_MAX))
  end
end

-- Permits that are still out from before the key was lost count against the new total.
local function create(key, channel, total)
  local free = total - leased()
  call('set', key, digits(free))
  offer(channel, free, publish)
  return free
end

-- Takes back the leases that have ended, and gives the free permits: nil if there is no semaphore.
local function freePermits(key, channel, initial)
  local leases, free = sideKeys(), counterAt(key)
  local reclaimed = 0
  if call('exists', leases) == 1 then
    repeat
      local ended = call('zrangebyscore', leases, '-inf', digits(millis()), 'limit', 0, 1000)
      for _, lease in ipairs(ended) do
        reclaimed = reclaimed + sizeOf(lease)
      end
    until #ended == 0 or call('zrem', leases, unpack(ended)) < 1000
  end
  if free and reclaimed > 0 then
    free = call('incrby', key, digits(reclaimed))
    offer(channel, free, publish)
    -- A migrating slot refuses a key that has just gone. Fail here, before any permit is taken.
    call('exists', leases)
  end
  return free or initial ~= '' and create(key, channel, tonumber(initial)) or nil
end

-- Nobody is woken for the `kept` permits, which the same client takes again at once.
local function deposit(key, channel, size, kept)
  local free = call('incrby', key, size)
  if free > tonumber(kept) then
    offer(channel, free, announce)
  end
  return 1
end
