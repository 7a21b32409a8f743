-- Both semaphores. The key counts the free permits. Side keys: the leases (a sorted set from holder to
-- deadline), the record (a hash), then a receipt where there is one. The record has:
--   generation  when the semaphore was set up, which tells it from an earlier one that was lost or deleted;
--   limit       the total that was last declared or set, and `added`, what addPermits has changed since;
--   idle        how long it stays without use.

-- `setup` is a client's `permits` and `expiresIn` options, either of which may be empty.
local function optionsOf(setup)
  local permits, idle = string.match(setup, '(%d*) (%d*)')
  return tonumber(permits), tonumber(idle)
end

local function readRecord()
  local _, record = sideKeys()
  local fields = call('hmget', record, 'generation', 'limit', 'added', 'idle')
  local limit = tonumber(fields[2])
  return {
    generation = fields[1] or '',
    limit = limit,
    total = limit and limit + (tonumber(fields[3]) or 0),
    idle = tonumber(fields[4]),
  }
end

local function writeRecord(...)
  local _, record = sideKeys()
  call('hset', record, ...)
end

-- The idle time starts when the last lease ends, so that the semaphore never expires under a holder.
local function restartIdleTime(idle, key, leases, record)
  local lastEnd = tonumber(call('zrange', leases, -1, -1, 'withscores')[2]) or 0
  local ttl = digits(idle + math.max(lastEnd - millis(), 0))
  call('pexpire', key, ttl)
  call('pexpire', leases, ttl)
  call('pexpire', record, ttl)
end

local function setIdleTime(key, idle)
  writeRecord('idle', digits(idle))
  restartIdleTime(idle, key, sideKeys())
end

-- Makes the side keys expire with the count, and tells whether it does expire. A lease that outlived the count
-- would later be added to a new one.
local function shareTtl(key, leases, record)
  local ttl = call('pttl', key)
  if ttl < 0 then
    return false
  end
  local idle = tonumber(call('hget', record, 'idle'))
  if idle then
    restartIdleTime(idle, key, leases, record)
  else
    call('pexpire', leases, digits(ttl + 1))
    call('pexpire', record, digits(ttl + 1))
  end
  return true
end

-- The clock stands still during a batch, which may set a semaphore up more than once.
local generations = 0

-- For a count that has just been made. One that a release made may have no `limit`.
local function startRecord(key, limit, idle)
  local leases, record = sideKeys()
  call('del', record)
  call('persist', leases)
  if limit then
    writeRecord('generation', digits(micros() + generations), 'limit', digits(limit))
    generations = generations + 1
  end
  if idle then
    setIdleTime(key, idle)
  end
end
