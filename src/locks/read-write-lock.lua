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
  buryDead(heartbeats, dropWaiter)
  return true, call('zrangebyscore', order, '(0', '+inf', 'limit', 0, 1)[1]
end

local function refuse(waiter, score, stance, ttl)
  local _, order, heartbeats = sideKeys()
  if stance ~= 'try' then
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

local function setMarkers(owner, from, to, lease)
  local prefix = markerPrefix(owner) .. owner .. MARKER
  for hold = from, to do
    if lease then
      call('set', prefix .. hold, '1', 'px', lease)
    else
      call('del', prefix .. hold)
    end
  end
end

-- `writer` is the field of the caller's own write hold, if it has one.
function ops.acquireRead(key, owner, lease, stance, writer)
  local marker, order = sideKeys()
  local ttl, mode = readWriteState(key)
  local anyWaiting, firstWriter = waiting()
  local entitled = mode and (call('hexists', key, owner) == 1 or call('hexists', key, writer) == 1)
  local heldBack = firstWriter and call('zscore', order, owner) ~= ADMITTED
  if not entitled and (mode == 'write' or heldBack) then
    return refuse(owner, WAITING, stance, ttl)
  end
  if anyWaiting then
    dropWaiter(owner)
  end
  if mode and call('hlen', key) > FEW_READERS then
    -- Or readers that let their leases lapse would pile up in a lock that is never free.
    pruneReaders(key, owner, call('hrandfield', key, 2, 'withvalues'))
  end
  call('hset', key, 'mode', mode or 'read', owner, '1')
  call('set', marker, '1', 'px', lease)
  prolong(key, lease)
  return 1
end

-- Also sets the hold count, if one is given.
function ops.renewRead(key, owner, lease, count)
  local old, ttl = tonumber(call('hget', key, owner)), call('pttl', (sideKeys()))
  if not old or ttl < 0 then
    return 0
  end
  lease = digits(math.max(ttl, tonumber(lease), 1))
  prolong(key, lease)
  setMarkers(owner, 1, tonumber(count) or old, lease)
  if count then
    call('hset', key, owner, count)
    setMarkers(owner, count + 1, old)
  end
  return 1
end

function ops.releaseRead(key, owner, channel)
  local count = call('hget', key, owner)
  if not count then
    return 0
  end
  local live = call('del', (sideKeys()))
  setMarkers(owner, 2, tonumber(count))
  call('hdel', key, owner)
  if call('hlen', key) <= FEW_READERS and call('hget', key, 'mode') == 'read' and not settleReaders(key, owner) then
    publish(channel, '0')
  end
  return live
end

function ops.acquireWrite(key, owner, lease, stance, ticket)
  local _, order = sideKeys()
  local field = owner .. ':write'
  local ttl, mode = readWriteState(key)
  if mode == 'write' and retake(key, field, lease) then
    return 1
  elseif mode == 'read' then
    ttl = settleReaders(key, owner)
  end
  local anyWaiting, firstWriter = waiting()
  local readersFirst = anyWaiting and call('zcount', order, ADMITTED, ADMITTED) > 0
  local writerFirst = firstWriter and firstWriter ~= ticket and stance ~= 'try' and stance ~= 'keep'
  if ttl or readersFirst or writerFirst then
    return refuse(ticket, digits(micros()), stance, ttl)
  end
  if anyWaiting then
    dropWaiter(ticket)
  end
  call('hset', key, 'mode', 'write', field, '1')
  call('pexpire', key, lease)
  return 1
end

-- If it is `kept`, the same client's next writer follows at once, and only readers need to be woken.
function ops.releaseWrite(key, owner, channel, kept)
  local _, order = sideKeys()
  if call('hdel', key, owner .. ':write') == 0 then
    return 0
  end
  local downgraded, readers = settleReaders(key, owner), call('zrangebyscore', order, WAITING, WAITING)
  if downgraded then
    call('hset', key, 'mode', 'read')
  end
  for _, reader in ipairs(readers) do
    call('zadd', order, ADMITTED, reader)
  end
  if kept == '0' or downgraded or #readers > 0 then
    publish(channel, '1')
  end
  return 1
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
