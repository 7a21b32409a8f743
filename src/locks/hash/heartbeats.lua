-- A waiter that Redis has noted asks again at least every HEARTBEAT, and is dead after LIVENESS without.
local HEARTBEAT, LIVENESS = 1500, 5000
local SIDE_KEY_TTL = '10000'

local function beat(heartbeats, waiter)
  call('zadd', heartbeats, digits(millis() + LIVENESS), waiter)
  call('pexpire', heartbeats, SIDE_KEY_TTL)
end

-- Calls `drop` for each dead waiter, and gives whether there was any.
local function dropDead(heartbeats, drop)
  local dead = call('zrangebyscore', heartbeats, '-inf', digits(millis()), 'limit', 0, 1000)
  for _, waiter in ipairs(dead) do
    drop(waiter)
  end
  return #dead > 0
end

-- A refusal. Heartbeats fall on the same instants, so that a client's waiters send theirs in one batch.
local function askAgain(within)
  return -math.min(HEARTBEAT - millis() % HEARTBEAT, (within or HEARTBEAT) + 1)
end
