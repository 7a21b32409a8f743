-- Permits that have no owner. The receipt is their only trace in Redis, so the client that took them remembers
-- the generation that they came from.

-- A grant is a list: one more than the permits left, the generation, and the total if one is on record.
function ops.take(key, stamp, ttl, setup, size, ...)
  local taken = receiptFor(stamp)
  local reply, refusal = 1, nil
  if not taken then
    reply, refusal = withdraw(key, setup, size, ...)
  end
  if refusal then
    return refusal
  end
  local record = readRecord()
  signReceipt(stamp, ttl, taken or size .. ' ' .. record.generation)
  if record.idle then
    restartIdleTime(record.idle, key, sideKeys())
  end
  return { reply, taken and string.match(taken, ' (.*)') or record.generation, record.total }
end

function ops.untake(key, stamp, _, channel)
  local size, generation = string.match(receiptFor(stamp) or '', '(%d+) (.*)')
  if size then
    call('del', KEYS[lastKey])
    if counterAt(key) and readRecord().generation == generation then
      deposit(key, channel, size, '0')
    end
  end
  return size and 1 or 0
end

-- `added` permits count in any case. `returned` ones were taken from `generation`, and a later one started out
-- with them. `total` is what the caller's permits were part of, or empty.
ops.release = withReceipt(function(key, channel, setup, kept, added, returned, generation, total)
  local exists = counterAt(key)
  local permits, idle = optionsOf(setup)
  if not exists and total ~= '' then
    create(key, channel, tonumber(total), idle)
  elseif not exists then
    -- The `permits` option adds nothing here: another process may have taken these from it.
    deposit(key, channel, digits(added + returned), kept)
    startRecord(key, permits and permits <= added + returned and permits or nil, idle)
    return 1
  end
  local record = readRecord()
  local isCurrent = exists and record.generation == generation
  deposit(key, channel, digits(added + (isCurrent and returned or 0)), kept)
  if record.idle then
    restartIdleTime(record.idle, key, sideKeys())
  end
  return 1
end)

ops.drain = withReceipt(function(key, channel, setup)
  local free = freePermits(key, channel, setup)
  if not free or free <= 0 then
    return 0
  end
  call('decrby', key, digits(free))
  return free
end)
