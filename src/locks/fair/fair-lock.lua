-- Side keys: Redisson's queue (a list) and timeouts (a sorted set), then our waiters' heartbeats.
-- `channel` is the plain lock's; each waiter listens on that plus ":" and its owner.

-- What a Java waiter ahead will subtract from everyone's timeout when it is served.
local JAVA_WAIT = 300000

-- Java needs the queue as a list, so a waiter that stands at neither end has to be searched for.
local function dropWaiter(waiter)
  local queue, timeouts, heartbeats = sideKeys()
  if call('lindex', queue, -1) == waiter then
    call('lrem', queue, -1, waiter)
  else
    if call('lindex', queue, 0) ~= waiter then
      spend(1 + call('llen', queue) / 200)
    end
    call('lrem', queue, 1, waiter)
  end
  call('zrem', timeouts, waiter)
  call('zrem', heartbeats, waiter)
end

-- The dead behind the first are in nobody's way yet, so later scripts may drop those that this one cannot.
local function dropSomeDead()
  local _, _, heartbeats = sideKeys()
  for _, waiter in ipairs(stepsLeft > 1 and someDead(heartbeats) or {}) do
    if stepsLeft <= 1 then
      return
    end
    spend(1)
    dropWaiter(waiter)
  end
end

-- Gives the first live waiter, when it would count as dead, and whether it has just become the first.
local function firstInQueue()
  local queue, timeouts, heartbeats = sideKeys()
  local changed = false
  while true do
    local first = call('lindex', queue, 0)
    local deadline = first and tonumber(call('zscore', heartbeats, first) or call('zscore', timeouts, first) or 0)
    if not first or deadline > millis() then
      return first, deadline, changed
    end
    spend(2)
    dropWaiter(first)
    changed = true
  end
end

local function javaWaiters()
  local queue, _, heartbeats = sideKeys()
  return math.max(call('llen', queue) - call('zcard', heartbeats), 0)
end

-- A queue of dead waiters must vanish, but Java would never extend a TTL on a queue that it stands in.
local function keepQueue()
  local queue, timeouts = sideKeys()
  for _, key in ipairs({ queue, timeouts }) do
    if javaWaiters() > 0 then
      call('persist', key)
    else
      call('pexpire', key, SIDE_KEY_TTL)
    end
  end
end

-- The timeout is only for Java's eyes: our heartbeat's deadline, plus what Java is yet to subtract.
local function standInQueue(owner)
  local queue, timeouts, heartbeats = sideKeys()
  local timeout, deadline = call('zscore', timeouts, owner), call('zscore', heartbeats, owner)
  local margin = 0
  if timeout then
    margin = timeout - (deadline or millis())
  else
    local ahead = javaWaiters()
    if ahead > 0 then
      local last = call('zscore', timeouts, call('lindex', queue, -1)) or 0
      margin = math.max(last - millis(), ahead * JAVA_WAIT)
    end
    call('rpush', queue, owner)
  end
  call('zadd', timeouts, digits(millis() + LIVENESS + math.max(margin, 0)), owner)
  beat(heartbeats, owner)
  keepQueue()
end

local function wake(channel, waiter)
  if waiter then
    publish(channel .. ':' .. waiter, '0')
  end
end

function ops.acquire(key, owner, lease, channel, intent, turn, rank)
  if mayExist(key, key, (sideKeys()), turn) then
    local ttl = exclusiveTtl(key, true)
    if ttl and retake(key, owner, lease) then
      return 1
    end
    local first, deadline, changed = firstInQueue()
    local reservedFor, goesFirst
    if not ttl then
      reservedFor, goesFirst = reservedForOther(turn, intent, rank)
    end
    -- A waiter that holds another lock must neither be held back nor overtake, so the reservations give way.
    if goesFirst and intent ~= 'try' then
      try('del', turn)
      changed, goesFirst = true, false
    end
    if ttl or reservedFor or (first and first ~= owner and not goesFirst) then
      if changed and not ttl then
        wake(channel, first)
      end
      dropSomeDead()
      if intent ~= 'try' then
        standInQueue(owner)
      end
      -- Only the first can use the end of the lease.
      local isNext = not first or first == owner
      return askAgain(reservedFor or not ttl and deadline - millis() or isNext and ttl or nil)
    end
    if first == owner then
      dropWaiter(owner)
    end
    dropSomeDead()
    keepQueue()
  end
  take(key, owner, lease)
  return 1
end

function ops.release(key, owner, channel)
  local first = firstInQueue()
  local released = onHash('hdel', key, owner) or 0
  if released == 1 then
    wake(channel, first)
    -- For plain locks of the same name.
    publish(channel, '0')
  end
  return released
end

function ops.leave(key, owner, channel)
  dropWaiter(owner)
  keepQueue()
  if call('exists', key) == 0 then
    wake(channel, (firstInQueue()))
  end
  return 1
end
