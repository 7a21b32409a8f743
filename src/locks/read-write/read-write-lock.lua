-- Side keys: the caller's first marker, then the order and the heartbeats of those who wait.
-- In the order, a writer's score is its arrival. A reader is WAITING until a writer's release admits it.
local WAITING, ADMITTED = '0', '-1'
-- With more readers than this, the TTL stays an upper bound until a writer asks.
local FEW_READERS = 8

local function readWriteState(key)
  local ttl, mode = lockState(key)
  if ttl and not mode then
    conflict()
  end
  return ttl, mode
end

local function dropWaiter(waiter)
  local _, order, heartbeats = sideKeys()
  call('zrem', heartbeats, waiter)
  call('zrem', order, waiter)
end

-- Gives whether anyone waits, and the first writer among them.
local function waiting()
  local _, order, heartbeats = sideKeys()
  if call('exists', order) == 0 then
    return false
  end
  dropDead(heartbeats, dropWaiter)
  return true, call('zrangebyscore', order, '(0', '+inf', 'limit', 0, 1)[1]
end

local function refuse(waiter, score, intent, ttl)
  local _, order, heartbeats = sideKeys()
  if intent ~= 'try' then
    call('zadd', order, 'nx', score, waiter)
    call('pexpire', order, SIDE_KEY_TTL)
    beat(heartbeats, waiter)
  end
  return askAgain(ttl)
end

-- Drops those of `fields` whose lease has ended, and gives the longest lease among the rest.
local function pruneReaders(key, owner, fields)
  local prefix, longest = markerPrefix(owner), 0
  for at = 1, #fields, 2 do
    if isReader(fields[at]) then
      local ttl = readerTtl(key, prefix, fields[at], fields[at + 1])
      if ttl <= 0 then
        call('hdel', key, fields[at])
      end
      longest = math.max(longest, ttl)
    end
  end
  return longest
end

-- Makes a hash without a writer last as long as its readers. Gives its TTL, or nil if none is left.
local function settleReaders(key, owner)
  local longest = pruneReaders(key, owner, call('hgetall', key))
  if longest == 0 then
    call('del', key)
    return nil
  end
  call('pexpire', key, digits(longest))
  return longest
end

function ops.leave(key, waiter, channel)
  local _, order = sideKeys()
  -- A reader that was merely waiting stood in nobody's way.
  local inTheWay = call('zscore', order, waiter) ~= WAITING
  dropWaiter(waiter)
  if inTheWay and try('hget', key, 'mode') ~= 'write' then
    publish(channel, '1')
  end
  return 1
end
