local TURN_TTL, JAVA_HEAD_START = '100', '3'

-- Gives the turn to the first in line. `listeners` have just heard of the release on Redisson's channel.
local function passTurn(turn, listeners)
  local current, reserved = whoseTurn(turn)
  if reserved then
    return
  elseif current == 'java' then
    current = nil
  end
  local line = lineOf(turn)
  local front = current and { current } or try('zrange', line, '0', '1')
  local client = front[1]
  -- The only waiter has been woken already, and needs no second message.
  local onlyWaiter = listeners == 1 and #front == 1 and not current
  -- Whoever listens on Redisson's channel but not on ours is Java. It stands in no line, so it gets a head start.
  if not onlyWaiter and listeners > publish(turn, client or '') then
    try('set', turn, 'java', 'px', JAVA_HEAD_START)
  elseif client and not current then
    try('zrem', line, client)
    try('set', turn, client, 'px', TURN_TTL)
  end
end

local function announce(channel, message)
  local listeners = publish(channel, message)
  if listeners > 0 then
    passTurn(sibling('latchwork_turn', channel), listeners)
  end
end
