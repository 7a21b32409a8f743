-- A waiter that Redis has noted asks again at least every HEARTBEAT, and is dead after LIVENESS without.
local HEARTBEAT, LIVENESS = 1500, 5000
local SIDE_KEY_TTL = '10000'

local function beat(heartbeats, waiter)
  call('zadd', heartbeats, digits(millis() + LIVENESS), waiter)
  call('pexpire', heartbeats, SIDE_KEY_TTL)
end

-- Some of the dead waiters, if there are any.
local function someDead(heartbeats)
  return call('zrangebyscore', heartbeats, '-inf', digits(millis()), 'limit', 0, 100)
end

-- A refusal. Heartbeats fall on the same instants, so that a client's waiters send theirs in one batch.
local function askAgain(within)
  return -math.min(HEARTBEAT - millis() % HEARTBEAT, (within or HEARTBEAT) + 1)
end
