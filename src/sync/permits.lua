-- Both semaphores. The key counts the free permits. Side keys: the leases (a sorted set from holder to
-- deadline), then a receipt where there is one. `initial` is the count to set if there is no key, or ''.

local JAVA_MAX = 2147483647
local RESERVATION = 1000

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

-- Gives one more than the permits left, or minus the time until a lease ends (0 if there is none).
local function withdraw(key, initial, size, turn, ticket, stance)
  local free = counterAt(key)
  if not free or free < tonumber(size) then
    free = freePermits(key, sibling('redisson_sc', turn), initial) or 0
  end
  local anothersTurn, wasCalled = takeTurn(turn, ticket, stance)
  if anothersTurn or free < tonumber(size) then
    joinLine(turn, ticket, stance, wasCalled)
    if wasCalled and free > 0 then
      -- Leased permits come back even after a crash, so they are saved up for it. Small requests would starve it.
      if free + leased() >= tonumber(size) then
        try('set', turn, ticket, 'px', digits(2 * RESERVATION))
        return -RESERVATION
      end
      -- Too few for this client, but perhaps enough for another.
      publish(turn, '')
    end
    local nextEnd = call('zrange', (sideKeys()), 0, 0, 'withscores')[2]
    return -(anothersTurn or nextEnd and math.min(nextEnd - millis() + 1, JAVA_MAX) or 0)
  end
  free = call('decrby', key, size)
  stepOutOfLine(turn, ticket, stance)
  if wasCalled and free > 0 then
    callNext(turn, 0)
  end
  return free + 1
end

-- Nobody is woken for the `kept` permits, which the same client takes again at once.
local function deposit(key, channel, size, kept)
  local free = call('incrby', key, size)
  if free > tonumber(kept) then
    offer(channel, free, announce)
  end
  return 1
end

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

function ops.lease(key, initial, size, turn, ticket, stance, holder, time)
  local kept, ended = keepLease(holder, time)
  if kept then
    return 1
  end
  if ended then
    -- An earlier copy's lease. Writing over it would lose its permits.
    freePermits(key, sibling('redisson_sc', turn), initial)
  end
  local reply = withdraw(key, initial, size, turn, ticket, stance)
  if reply > 0 then
    call('zadd', (sideKeys()), digits(millis() + time), holder)
  end
  return reply
end

function ops.renew(_, holder, time)
  return keepLease(holder, time) and 1 or 0
end

function ops.endLease(key, channel, size, kept, holder)
  local exists = counterAt(key)
  local ended = call('zrem', (sideKeys()), holder)
  if exists and ended == 1 then
    deposit(key, channel, size, kept)
  end
  return ended
end

-- For a caller that knows only the permit's id, and so cannot tell a resent request from a second one.
ops.revoke = withReceipt(function(key, channel, _, id)
  local holder = string.gsub(id, '..', function(hex)
    return string.char(tonumber(hex, 16))
  end)
  -- Such a caller has no deadline of its own, and learns here that the lease had ended.
  freePermits(key, channel, '')
  return ops.endLease(key, channel, '1', '0', holder)
end)

-- The receipt is the only record of permits that have no owner.
function ops.take(key, stamp, ttl, initial, size, turn, ticket, stance)
  local reply = receiptFor(stamp) and 1 or withdraw(key, initial, size, turn, ticket, stance)
  if reply > 0 then
    signReceipt(stamp, ttl, size)
  end
  return reply
end

function ops.untake(key, stamp, _, channel)
  local size = receiptFor(stamp)
  if size then
    call('del', KEYS[lastKey])
    if counterAt(key) then
      deposit(key, channel, size, '0')
    end
  end
  return size and 1 or 0
end

function ops.leave(key, channel, _, turn, ticket)
  if quitLine(turn, ticket) then
    offer(channel, counterAt(key) or 0, announce)
  end
  return 1
end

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
