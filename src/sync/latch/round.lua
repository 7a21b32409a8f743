-- The key is the count, and absent means open. Side keys: the round, its notes, the witness (see witness.lua), then
-- a receipt where there is one. The round is when the latch was armed, or absent if Java armed it.
-- The notes are a hash of what the count cannot say: `failure`, `deadline`, and each id that has counted down.

local DAY = 86400000
local FAILED, EXPIRED = 'failed ', 'expired'

local function countAt(key)
  return math.max(counterAt(key) or 0, 0)
end

local function currentRound()
  return call('get', (sideKeys())) or '0'
end

-- Java and release 0.1.0 open a latch without deleting the notes. So those name their round and the count that they
-- last saw, and are of no account if either shows that the latch was armed again.
local function readNotes(count)
  local _, notes = sideKeys()
  local fields = call('hmget', notes, 'round', 'count', 'failure', 'deadline')
  local round = fields[1] and currentRound()
  -- The round's key may expire before the round ends.
  if round and (round == fields[1] or round == '0') and count <= tonumber(fields[2]) then
    return { failure = fields[3], hasDeadline = fields[4] }
  end
end

-- The notes last as long as the count.
local function writeNotes(key, count, ...)
  local _, notes = sideKeys()
  call('hset', notes, 'round', currentRound(), 'count', digits(count), ...)
  local ttl = call('pttl', key)
  if ttl >= 0 then
    call('pexpire', notes, digits(ttl + 1))
  end
end

-- Gives why a latch that has a count is broken, or else nil and the time until its deadline, if it has one.
-- The count of a broken latch stays for a day, so its TTL is a day more than the time until the deadline.
local function breakageOf(key, count)
  local ttl = call('pttl', key)
  local notes = ttl >= 0 and readNotes(count)
  if notes and notes.failure then
    return FAILED .. notes.failure
  elseif notes and notes.hasDeadline then
    return ttl <= DAY and EXPIRED or nil, ttl - DAY
  end
end
