-- Side keys: the caller's first marker, then the order and the heartbeats of those who wait.
-- In the order, a writer's score is its arrival. A reader is WAITING until a writer's release admits it.
local WAITING, ADMITTED = '0', '-1'
-- More readers than this are only ever sampled, and their hash's TTL is an upper bound.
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

-- Gives whether anyone may be waiting or have reserved, and the first waiting writer.
local function waiting(key, turn)
  local _, order, heartbeats = sideKeys()
  if not mayExist(key, order, turn) then
    return false
  end
  repeat
    local dead = someDead(heartbeats)
    for _, waiter in ipairs(dead) do
      spend(1)
      dropWaiter(waiter)
    end
  until #dead == 0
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

local function pruneSample(key, owner)
  return pruneReaders(key, owner, call('hrandfield', key, 3, 'withvalues'))
end

-- For a hash without a writer. Deletes it and gives nil if no reader is left. Otherwise gives a time for which
-- some reader stays, or 0 if it has seen only lapsed ones among a crowd.
local function settleReaders(key, owner)
  local size = call('hlen', key)
  if size > FEW_READERS then
    return pruneSample(key, owner)
  end
  local longest = size > 1 and pruneReaders(key, owner, call('hgetall', key)) or 0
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
