-- The plain lock. An attempt gives a positive number, or minus the time after which to ask again.

-- Gives a refusal, or else whether the owner has the lock already.
local function admit(key, owner, lease, turn, ticket, stance, scattered)
  if not isQuiet(key, turn, scattered) then
    local ttl = exclusiveTtl(key)
    if ttl and retake(key, owner, lease) then
      return nil, true
    end
    local anothersTurn, wasCalled = takeTurn(turn, ticket, stance)
    if ttl or anothersTurn then
      joinLine(turn, ticket, stance, wasCalled)
      return ttl and -(ttl + 1) or -anothersTurn
    end
  end
  stepOutOfLine(turn, ticket, stance)
end

function ops.acquire(key, owner, lease, turn, ticket, stance, scattered)
  local refusal, held = admit(key, owner, lease, turn, ticket, stance, scattered)
  if not (refusal or held) then
    take(key, owner, lease)
  end
  return refusal or 1
end

-- Without a channel it wakes nobody, because the same client takes the lock again at once.
function ops.release(key, owner, channel)
  local released = call('hdel', key, owner)
  if released == 1 and channel then
    announce(channel, '0')
  end
  return released
end

function ops.leave(key, ticket, channel, turn)
  if quitLine(turn, ticket) and call('exists', key) == 0 then
    announce(channel, '0')
  end
  return 1
end
