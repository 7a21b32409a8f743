-- What every lock has: a hash from owner to hold count, whose TTL is the lease.

-- Gives the TTL, or nil if the key is absent. A read-write lock also gives its mode.
local function lockState(key)
  local ttl = call('pttl', key)
  if ttl == -2 then
    return nil
  end
  local mode, size = call('hget', key, 'mode'), call('hlen', key)
  if ttl < 0 or (mode and mode ~= 'read' and mode ~= 'write') or (not mode and size > 1) then
    conflict()
  end
  -- A crowd of readers is too many to check each time, so a large hash is judged by a sample.
  local fields = size <= 8 and call('hgetall', key) or call('hrandfield', key, 4, 'withvalues')
  for at = 1, #fields, 2 do
    if not (fields[at] == 'mode' and size > 1) and not string.find(fields[at + 1], '^%d+$') then
      conflict()
    end
  end
  return ttl, mode
end

local function exclusiveTtl(key)
  local ttl, mode = lockState(key)
  if mode then
    conflict()
  end
  return ttl
end

-- One command tells that the lock is free and that it is nobody's turn. It must not span slots, as it would
-- for a `scattered` name: after that, Valkey 9.1 refuses the keys of every later script on the node.
local function isQuiet(key, turn, scattered)
  return not scattered and try('exists', key, turn) == 0
end

local function take(key, owner, lease)
  call('hset', key, owner, '1')
  call('pexpire', key, lease)
end

-- True if an earlier copy of this attempt succeeded.
local function retake(key, owner, lease)
  if call('hexists', key, owner) == 0 then
    return false
  end
  prolong(key, lease)
  return true
end

function ops.renew(key, owner, lease)
  return retake(key, owner, lease) and 1 or 0
end

function ops.check(key, owner)
  return call('hexists', key, owner)
end

-- The count is absolute, so a resent request cannot add to it.
function ops.recount(key, owner, lease, count)
  if not retake(key, owner, lease) then
    return 0
  end
  call('hset', key, owner, count)
  return 1
end
