-- What every lock has: a hash from owner to hold count, whose TTL is the lease.

-- Java's owners are UUID:THREAD.
local function isJavaOwner(owner)
  return string.find(owner, '^%x+%-%x+%-%x+%-%x+%-%x+:%-?%d+$') == 1 and string.byte(owner, 37) == 58
end

-- Ours are HOST:PID:CLIENT.SERIAL, or the digest of a ticket.
local function isOwner(owner)
  local client = string.match(owner, ':%d+:([%w_-]+)%.[%l%d]+$')
  return client and #client == 12 or isJavaOwner(owner) or #owner == 50 and string.find(owner, '^ticket:[%w_-]+$')
end

-- Gives the TTL, or nil if the key is absent, and a read-write lock's mode. Fails if the key is not a lock.
-- A string with a TTL is another library's hold, such as redlock's: if `admitsForeign`, the third result says so.
local function lockState(key, admitsForeign)
  local ttl = call('pttl', key)
  if ttl == -2 then
    return nil
  end
  local size = onHash('hlen', key)
  if not size then
    if not (admitsForeign and ttl >= 0 and type(try('get', key)) == 'string') then
      conflict()
    end
    return ttl, nil, true
  elseif size == 0 then
    -- Kvrocks still gives a TTL for a hash whose last field has gone.
    return nil
  end
  local mode = call('hget', key, 'mode')
  if ttl < 0 or (mode and mode ~= 'read' and mode ~= 'write') or (not mode and size > 1) then
    conflict()
  end
  -- A crowd of readers is too many to check each time, so a large hash is judged by a sample.
  local fields = size <= 8 and call('hgetall', key) or call('hrandfield', key, 4, 'withvalues')
  for at = 1, #fields, 2 do
    local owner = mode and string.gsub(fields[at], ':write$', '') or fields[at]
    if not (fields[at] == 'mode' and size > 1) and not (isOwner(owner) and string.find(fields[at + 1], '^%d+$')) then
      conflict()
    end
  end
  return ttl, mode
end

-- For how long to wait. Another library announces no release, so its hold is asked about every 100 ms.
local function exclusiveTtl(key, admitsForeign)
  local ttl, mode, foreign = lockState(key, admitsForeign)
  if mode then
    conflict()
  end
  return foreign and math.min(ttl, 100) or ttl
end

local function take(key, owner, lease)
  call('hset', key, owner, '1')
  call('pexpire', key, lease)
end

-- Renews, and gives true, if `owner` has the lock. A resent attempt finds out here that its first copy won.
local function retake(key, owner, lease)
  if onHash('hexists', key, owner) ~= 1 then
    return false
  end
  prolong(key, lease)
  return true
end
