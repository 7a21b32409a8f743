-- The key is the count, and absent means open. Side keys: the round, then a receipt where there is one.
-- The round is when the latch was armed. A waiter that finds a new one knows that its own has ended.
local ROUND_TTL = '86400000'

local function countAt(key)
  return math.max(counterAt(key) or 0, 0)
end

local function open(key, channel)
  call('del', key, (sideKeys()))
  publish(channel, '0')
end

function ops.count(key)
  return countAt(key)
end

-- Gives -1 if it is open, else the round, or 0 if Java armed it.
function ops.round(key)
  return countAt(key) == 0 and -1 or tonumber(call('get', (sideKeys()))) or 0
end

function ops.trySet(key, channel, ttl, count)
  local round, receipt = sideKeys()
  return once(receipt, ttl, function()
    if countAt(key) > 0 then
      return 0
    end
    if count ~= '0' then
      call('set', key, count)
      call('set', round, digits(micros()), 'px', ROUND_TTL)
      publish(channel, '1')
    end
    return 1
  end)
end

function ops.countDown(key, channel, ttl)
  return once(select(2, sideKeys()), ttl, function()
    if countAt(key) > 0 and call('decr', key) == 0 then
      open(key, channel)
    end
    return 1
  end)
end

function ops.delete(key, channel, ttl)
  return once(select(2, sideKeys()), ttl, function()
    if not counterAt(key) then
      return 0
    end
    open(key, channel)
    return 1
  end)
end
