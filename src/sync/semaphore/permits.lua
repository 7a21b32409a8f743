-- The count and the leases. record.lua lists the keys.

local JAVA_MAX = 2147483647
local RECLAIM_CHUNK, LEASES_PER_STEP = 200, 4

-- A lease in Redisson's set is one permit and 16 bytes. One in ours is longer, and ends in its size.
local function sizeOf(lease)
  return #lease == 16 and 1 or tonumber(string.match(lease, '%*(%d+)$')) or conflict()
end

local function sizeOfAll(leases)
  local total = 0
  for _, lease in ipairs(leases) do
    total = total + sizeOf(lease)
  end
  return total
end

-- Gives the leased permits, and whether that is exact. Where leases can differ in size it reads `sample` of
-- them at most, and takes the rest to be alike.
local function leased(sample)
  local leases = sideKeys()
  local count = call('zcard', leases)
  if count == 0 or #call('zrange', leases, 0, 0)[1] == 16 then
    return count, true
  end
  local read = call('zrange', leases, 0, math.min(sample, count) - 1)
  return math.ceil(sizeOfAll(read) * count / #read), #read == count
end

-- Java wakes that many threads, and fails on a number that is negative or too large.
local function offer(channel, free, send)
  if free > 0 then
    send(channel, digits(free < JAVA_MAX and free or JAVA_MAX))
  end
end

-- Leases that are still out from before the count was lost count against the new total. Only this once must all
-- of them be read.
local function create(key, channel, total, idle)
  local free = total - leased(math.huge)
  call('set', key, digits(free))
  startRecord(key, total, idle)
  offer(channel, free, publish)
  return free
end

-- Takes back the leases that have ended, and gives the free permits: nil if there is no semaphore.
local function reclaim(key, channel)
  local leases, free = sideKeys(), counterAt(key)
  -- A migrating slot refuses a key that has just gone. Asking again fails here, before any permit is taken.
  while call('exists', leases) == 1 do
    local ended = call('zrangebyscore', leases, '-inf', digits(millis()), 'limit', 0, RECLAIM_CHUNK)
    if #ended == 0 then
      break
    end
    spend(math.ceil(#ended / LEASES_PER_STEP))
    local permits = sizeOfAll(ended)
    call('zrem', leases, unpack(ended))
    if free then
      free = call('incrby', key, digits(permits))
      offer(channel, free, publish)
    end
  end
  return free
end

-- Like reclaim, but it sets a missing semaphore up if the client has declared its permits.
local function freePermits(key, channel, setup)
  local free = reclaim(key, channel)
  if free then
    return free
  end
  local permits, idle = optionsOf(setup)
  return permits and create(key, channel, permits, idle)
end

-- Nobody is woken for the `kept` permits, which the same client takes again at once.
local function deposit(key, channel, size, kept)
  local free = call('incrby', key, size)
  if free > tonumber(kept) then
    offer(channel, free, announce)
  end
  return 1
end
