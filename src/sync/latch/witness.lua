-- A count that reached zero and one that Redis lost look the same: there is no key. So a waiter leaves a witness,
-- a hash that only a loss removes, and keeps a copy of what it says: its `view`. The witness has:
--   since    when it was made;
--   latest   the latest round that was awaited, which a snapshot from before that round lacks;
--   opens    how many rounds have opened, but for those that Java or release 0.1.0 opened;
--   breaks   how many have broken, with the round and the reason of the latest few under their numbers.

local WITNESS_TTL = '600000'
local BREAKS_KEPT = 16
local LOST = 'lost'

local function witnessKey()
  local _, _, witness = sideKeys()
  return witness
end

local function readWitness()
  local fields = call('hmget', witnessKey(), 'since', 'latest', 'opens', 'breaks')
  return {
    since = fields[1],
    latest = tonumber(fields[2]) or 0,
    opens = tonumber(fields[3]) or 0,
    breaks = tonumber(fields[4]) or 0,
  }
end

-- How many keys the server has evicted, or 0 if it does not say.
local evictions
local function evictedKeys()
  if not evictions then
    local info = try('info', 'stats')
    evictions = type(info) == 'string' and string.match(info, 'evicted_keys:(%d+)') or '0'
  end
  return evictions
end

-- Gives the view. A server whose memory is full may refuse the witness, and the waiter then waits without one.
local function leaveWitness(round)
  local witness = readWitness()
  local since = witness.since or digits(micros())
  if not witness.since or witness.latest < tonumber(round) then
    try('hset', witnessKey(), 'since', since, 'latest', round)
  end
  try('pexpire', witnessKey(), WITNESS_TTL)
  return table.concat({ round, since, witness.opens, witness.breaks, evictedKeys() }, ' ')
end

local function witnessOpening()
  local witness = readWitness()
  if witness.since then
    call('hset', witnessKey(), 'opens', witness.opens + 1)
  end
end

local function witnessBreak(reason)
  local witness = readWitness()
  if witness.since then
    local number = witness.breaks + 1
    call('hset', witnessKey(), 'breaks', number, number, currentRound() .. ' ' .. reason)
    call('hdel', witnessKey(), number - BREAKS_KEPT)
  end
end

-- Gives 'open' or why it broke if the round of `view` has ended, and else nil. `round` is nil without a count.
local function outcomeOf(view, round)
  local seen, since, opens, breaks, evicted = string.match(view, '(%d+) (%d+) (%d+) (%d+) (%d+)')
  local witness = readWitness()
  local isIntact = witness.since == since and witness.latest >= tonumber(seen)
  if isIntact and witness.breaks > tonumber(breaks) then
    local broken, reason = string.match(call('hget', witnessKey(), breaks + 1) or '', '(%d+) (.*)')
    if not broken or broken == seen then
      return reason or LOST
    end
  end
  local hasOpened = isIntact and witness.opens > tonumber(opens)
  if not hasOpened and (round == seen or round == '0') then
    return nil
  end
  local mayBeEvicted = evictedKeys() ~= evicted and evictedKeys() ~= '0'
  return (hasOpened or isIntact and not mayBeEvicted) and 'open' or LOST
end
