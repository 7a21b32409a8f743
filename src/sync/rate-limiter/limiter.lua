-- A limiter's configuration and its free permits, which are the rate less what the log has.
-- Side keys: the free permits, and the log.
local CLAIM = 'latchwork_claim'
-- A limiter made from options stays up to this long after its log has emptied.
local IDLE_TIME = 10000

local function newLimiter(key, rate, per, keepAlive, claim)
  local value, log = sideKeys()
  local window = windowOf(per)
  return {
    key = key, value = value, log = log, rate = rate, per = per, window = window, keepAlive = keepAlive, claim = claim,
    free = 0,
  }
end

-- Writes the free permits, and gives all three keys the TTL that Java would. A configuration without one leaves
-- the others without, since Java would add to the log and not prolong it.
local function keep(limiter)
  local ttl = limiter.keepAlive
  if ttl > 0 then
    ttl = math.max(ttl, limiter.window.span + 1)
    call('pexpire', limiter.key, digits(ttl))
  else
    ttl = call('pttl', limiter.key)
  end
  if ttl > 0 then
    ttl = digits(ttl)
    call('pexpire', limiter.log, ttl)
    call('set', limiter.value, digits(limiter.free), 'px', ttl)
  else
    call('set', limiter.value, digits(limiter.free))
  end
end

local function setFree(limiter, free)
  limiter.free = free
  call('set', limiter.value, string.format('%d', free), 'keepttl')
end

-- Gives nil if there is no limiter. A PER_CLIENT one, whose type is 1, is another kind of object.
local function readConfig(key)
  local fields = call('hmget', key, 'rate', 'interval', 'type', 'keepAliveTime', CLAIM)
  local rate, per = tonumber(fields[1] or ''), tonumber(fields[2] or '')
  if not (rate and per and fields[3] == '0') then
    return call('exists', key) == 1 and conflict() or nil
  end
  return newLimiter(key, rate, per, tonumber(fields[4] or '') or 0, fields[5])
end

-- Without the count, as after an eviction, the log tells what is free.
local function freeByLog(limiter)
  local stored = call('get', limiter.value)
  if stored and not string.find(stored, '^%-?%d+$') then
    conflict()
  end
  return limiter.rate - loggedPermits(limiter.log)
end

-- `stored` is the count of free permits, if the caller has read it.
local function load(key, stored)
  local limiter = readConfig(key)
  if limiter then
    limiter.free = tonumber(stored or call('get', limiter.value) or '')
    if not limiter.free then
      limiter.free = freeByLog(limiter)
      keep(limiter)
    end
  end
  return limiter
end

-- Frees the permits that have left the window, and gives the log's TTL.
local function prune(limiter)
  local log = limiter.log
  repeat
    local expired = call('zrangebyscore', log, '-inf', limiter.window.start, 'limit', '0', '1000')
    if #expired > 0 then
      spend(#expired / 8)
      setFree(limiter, math.min(limiter.free + sumOf(expired), limiter.rate))
      call('zremrangebyrank', log, 0, #expired - 1)
    end
  until #expired < 1000
  local ttl = call('pttl', log)
  -- If the log was evicted, its permits would never return.
  if ttl == -2 and limiter.free < limiter.rate then
    setFree(limiter, limiter.rate)
  end
  return ttl
end

-- Makes a limiter, or changes one and keeps its log.
local function configure(key, old, rate, per, expires, channel)
  if old then
    -- The log may have a bucket from earlier in this script, whose id must not come again.
    windows = {}
  end
  local limiter = newLimiter(key, tonumber(rate), tonumber(per), 0)
  local log = limiter.log
  if old then
    prune(old)
    limiter.free = old.free + limiter.rate - old.rate
    -- The last bucket of a longer window may end far ahead.
    local score = limiter.window.bucketEnd
    for _, member in ipairs(call('zrangebyscore', log, '(' .. score, '+inf', 'limit', 0, 10)) do
      call('zadd', log, score, member)
    end
  else
    limiter.free = freeByLog(limiter)
  end
  if expires then
    limiter.keepAlive = math.max(limiter.window.span + IDLE_TIME, old and old.keepAlive or 0)
  elseif not old or old.keepAlive > 0 then
    call('persist', key)
    call('persist', log)
  end
  call('hset', key, 'rate', rate, 'interval', per, 'keepAliveTime', digits(limiter.keepAlive), 'type', '0')
  keep(limiter)
  if old then
    call('hdel', key, CLAIM)
    publish(channel, '0')
  end
  return limiter
end

-- `rate` and `per` are the caller's options, or empty. They replace a configuration only if `channel` is given.
local function open(key, stored, rate, per, channel)
  local limiter = load(key, stored)
  if not limiter then
    return rate ~= '' and configure(key, nil, rate, per, true) or nil
  elseif channel ~= '' and (limiter.rate ~= tonumber(rate) or limiter.per ~= tonumber(per)) then
    return configure(key, limiter, rate, per, limiter.keepAlive > 0, channel)
  end
  return limiter
end
