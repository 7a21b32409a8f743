-- Side keys: Redisson's queue (a list) and timeouts (a sorted set), then our waiters' heartbeats.
-- `channel` is the plain lock's; each waiter listens on that plus ":" and its owner.

-- What a Java waiter ahead will subtract from everyone's timeout when it is served.
local JAVA_WAIT = 300000

local function dropWaiter(waiter)
  local queue, timeouts, heartbeats = sideKeys()
  call('lrem', queue, 1, waiter)
  call('zrem', timeouts, waiter)
  call('zrem', heartbeats, waiter)
end

-- Gives the first live waiter, when it would count as dead, and whether it has just become the first.
local function firstInQueue()
  local queue, timeouts, heartbeats = sideKeys()
  local changed = dropDead(heartbeats, dropWaiter)
  while true do
    local first = call('lindex', queue, 0)
    if not first then
      return nil
    end
    local deadline = tonumber(call('zscore', heartbeats, first) or call('zscore', timeouts, first) or 0)
    if deadline > millis() then
      return first, deadline, changed
    end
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

local function wakeFirst(channel)
  local first = call('exists', (sideKeys())) == 1 and firstInQueue()
  if first then
    publish(channel .. ':' .. first, '0')
  end
end

function ops.acquire(key, owner, lease, channel, intent)
  if call('exists', key, (sideKeys())) > 0 then
    local ttl = exclusiveTtl(key)
    if ttl and retake(key, owner, lease) then
      return 1
    end
    local first, deadline, changed = firstInQueue()
    if ttl or (first and first ~= owner) then
      if changed and not ttl then
        publish(channel .. ':' .. first, '0')
      end
      if intent ~= 'try' then
        standInQueue(owner)
      end
      -- Only the first can use the end of the lease.
      local isNext = not first or first == owner
      return askAgain(not ttl and deadline - millis() or isNext and ttl or nil)
    end
    dropWaiter(owner)
    keepQueue()
  end
  take(key, owner, lease)
  return 1
end

function ops.release(key, owner, channel)
  local released = call('hdel', key, owner)
  if released == 1 then
    wakeFirst(channel)
    -- For plain locks of the same name.
    publish(channel, '0')
  end
  return released
end

function ops.leave(key, owner, channel)
  local wasFirst = call('lindex', (sideKeys()), 0) == owner
  dropWaiter(owner)
  keepQueue()
  if wasFirst and call('exists', key) == 0 then
    wakeFirst(channel)
  end
  return 1
end
