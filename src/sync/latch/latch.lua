-- The key is the count, and absent means open. Side keys: the round, then a receipt where there is one.
-- The round is when the latch was armed. A waiter that finds a new one knows that its own has ended.
local ROUND_TTL = '86400000'

-- The clock stands still during a batch, which may hold several rounds.
local rounds = 0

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

-- Gives 1 if it is open or the round `seen` has ended, else minus the round, which is 0 if Java armed it.
-- A deposed primary may not know that it was armed. So passing writes, which WAIT then has to confirm.
function ops.pass(key, seen)
  local roundKey = sideKeys()
  if countAt(key) == 0 then
    try('set', roundKey, '0')
    call('del', roundKey)
    return 1
  end
  local round = call('get', roundKey)
  if round and seen ~= '' and round ~= seen then
    prolong(roundKey, '1')
    return 1
  end
  return -(tonumber(round) or 0)
end

ops.trySet = withReceipt(function(key, channel, count)
  if countAt(key) > 0 then
    return 0
  end
  if count ~= '0' then
    call('set', key, count)
    call('set', (sideKeys()), digits(micros() + rounds), 'px', ROUND_TTL)
    rounds = rounds + 1
    publish(channel, '1')
  end
  return 1
end)

ops.countDown = withReceipt(function(key, channel)
  local count = countAt(key)
  if count == 1 then
    open(key, channel)
  elseif count > 1 then
    call('decr', key)
  end
  return 1
end)

ops.delete = withReceipt(function(key, channel)
  if not counterAt(key) then
    return 0
  end
  open(key, channel)
  return 1
end)
