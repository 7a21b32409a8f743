-- The latch's operations. round.lua lists the keys.

-- The clock stands still during a batch, which may hold several rounds.
local rounds = 0

local function remove(key, channel)
  local round, notes = sideKeys()
  call('del', key, round, notes)
  publish(channel, '0')
end

function ops.count(key)
  return countAt(key)
end

-- Gives a list of 1 and the outcome, or of minus the time until the deadline (0 without one) and the waiter's view.
-- A caller that will not wait needs no view, and gets only the number.
function ops.pass(key, view, intent)
  local count = countAt(key)
  local round = count > 0 and currentRound() or nil
  local outcome, timeLeft = view ~= '' and outcomeOf(view, round) or not round and 'open', nil
  if not outcome then
    outcome, timeLeft = breakageOf(key, count)
  end
  if not outcome then
    return intent == 'try' and 0 or { timeLeft and -timeLeft - 1 or 0, leaveWitness(round) }
  end
  -- A deposed primary may not know that the latch was armed. So passing writes, which WAIT then has to confirm.
  local roundKey = sideKeys()
  if round then
    try('incrby', key, '0')
  else
    try('set', roundKey, '0')
    call('del', roundKey)
  end
  return { 1, outcome }
end

ops.trySet = withReceipt(function(key, channel, count, expiresIn)
  local round, notes = sideKeys()
  local before = countAt(key)
  local breakage = before > 0 and breakageOf(key, before)
  if before > 0 and not breakage then
    return 0
  end
  if count == '0' then
    if breakage then
      witnessBreak(breakage)
      remove(key, channel)
    end
    return 1
  end
  call('set', key, count)
  if breakage then
    witnessBreak(breakage)
    call('del', notes)
    -- The round keeps its name. Waiters of release 0.1.0 would take a new one to mean that theirs had opened.
    call('pexpire', round, DAY)
  else
    call('set', round, digits(micros() + rounds), 'px', DAY)
    rounds = rounds + 1
  end
  if expiresIn ~= '' then
    call('pexpire', key, digits(expiresIn + DAY))
    call('del', notes)
    writeNotes(key, tonumber(count), 'deadline', '1')
  end
  publish(channel, '1')
  return 1
end)

-- Notes that `id` counts down, or gives true if it has done so in this round.
local function isRepeat(key, count, id)
  local _, notes = sideKeys()
  if not readNotes(count) then
    call('del', notes)
  elseif call('hexists', notes, 'id:' .. id) == 1 then
    return true
  end
  writeNotes(key, count - 1, 'id:' .. id, '1')
end

ops.countDown = withReceipt(function(key, channel, id)
  local count = countAt(key)
  if count == 0 or count == 1 and breakageOf(key, count) or id ~= '' and isRepeat(key, count, id) then
    return 1
  end
  if count == 1 then
    remove(key, channel)
    witnessOpening()
  else
    call('decr', key)
  end
  return 1
end)

ops.fail = withReceipt(function(key, channel, message)
  local count = countAt(key)
  if count == 0 or breakageOf(key, count) then
    return 0
  end
  call('pexpire', key, DAY)
  writeNotes(key, count, 'failure', message)
  witnessBreak(FAILED .. message)
  -- Any waiter looks again on this message, and Java does not take it for an opening.
  publish(channel, '1')
  return 1
end)

ops.delete = withReceipt(function(key, channel)
  local count = counterAt(key)
  local breakage = count and count > 0 and breakageOf(key, count)
  local round, notes = sideKeys()
  call('del', notes)
  if not count then
    call('del', round)
    return 0
  end
  if breakage then
    witnessBreak(breakage)
  else
    witnessOpening()
  end
  remove(key, channel)
  return 1
end)
