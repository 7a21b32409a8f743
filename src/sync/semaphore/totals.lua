-- A semaphore's total. `use` is 'expirable' where every permit that is out has a lease, so that the count and the
-- leases give the total. Otherwise only the record does, and `use` is 'leased' or 'unowned', after the caller's call.

local TOTAL_SAMPLE = 1000

local function resize(key, channel, change)
  deposit(key, channel, digits(change), '0')
  shareTtl(key, sideKeys())
end

function ops.total(key, channel, setup, use)
  local free = freePermits(key, channel, setup)
  return free and (use ~= 'expirable' and readRecord().total or free + leased(TOTAL_SAMPLE)) or 0
end

ops.trySet = withReceipt(function(key, channel, setup, total)
  local _, idle = optionsOf(setup)
  return not reclaim(key, channel) and create(key, channel, tonumber(total), idle) and 1 or 0
end)

ops.set = withReceipt(function(key, channel, setup, total, use)
  local _, idle = optionsOf(setup)
  local free = reclaim(key, channel)
  if free then
    local before = use ~= 'expirable' and readRecord().total or free + leased(math.huge)
    writeRecord('limit', total, 'added', '0')
    if idle then
      setIdleTime(key, idle)
    end
    resize(key, channel, total - before)
  else
    create(key, channel, tonumber(total), idle)
  end
  return 1
end)

ops.add = withReceipt(function(key, channel, setup, change)
  if not counterAt(key) and not freePermits(key, channel, setup) then
    local _, idle = optionsOf(setup)
    call('set', key, '0')
    startRecord(key, nil, idle)
  end
  local record = readRecord()
  if record.limit then
    writeRecord('added', digits(record.total - record.limit + change))
  end
  resize(key, channel, tonumber(change))
  return 1
end)

-- For a semaphore that Java or release 0.1.0 set up. Gives the total in a list if it is plainly not `permits`,
-- and -1 if permits that `acquire` took may make up the difference.
local function adoptLimit(free, permits, use)
  local out, isExact = leased(TOTAL_SAMPLE)
  -- A limit of 0 is a producer's and a consumer's, whose count says nothing about it.
  if isExact and free + out == permits or permits == 0 and use == 'unowned' then
    writeRecord('limit', digits(permits))
    return 1
  end
  return isExact and (free + out > permits or use ~= 'unowned') and { free + out } or -1
end

-- Applies a client's options to a semaphore that exists. Gives 1 if that changed anything.
function ops.declare(key, stamp, ttl, channel, setup, use)
  local free = counterAt(key)
  if not free then
    return 0
  end
  if receiptFor(stamp) then
    signReceipt(stamp, ttl, '1')
    return 1
  end
  local permits, idle = optionsOf(setup)
  local record, reply = readRecord(), 0
  if permits and not record.limit then
    reply = adoptLimit(free, permits, use)
  elseif permits and permits ~= record.limit then
    local before = use == 'expirable' and free + leased(TOTAL_SAMPLE) or record.limit
    writeRecord('limit', digits(permits))
    deposit(key, channel, digits(permits - before), '0')
    reply = 1
  end
  if idle and idle ~= record.idle then
    setIdleTime(key, idle)
    reply = reply == 0 and 1 or reply
  end
  if reply == 1 then
    shareTtl(key, sideKeys())
    signReceipt(stamp, ttl, '1')
  end
  return reply
end
