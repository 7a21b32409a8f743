-- The plain lock. An attempt gives a positive number, or minus the time after which to ask again.

-- Gives a refusal, or else whether the owner has the lock already.
local function admit(key, owner, lease, turn, client, intent, rank)
  if mayExist(key, key, turn) then
    local ttl = exclusiveTtl(key, true)
    if ttl and retake(key, owner, lease) then
      return nil, true
    end
    local othersTurn, hadTurn = takeTurn(turn, client, yields(intent, rank) and 'wait' or intent)
    othersTurn = othersTurn or not ttl and reservedForOther(turn, intent, rank)
    if ttl or othersTurn then
      joinLine(turn, client, intent, hadTurn)
      return ttl and -(ttl + 1) or -othersTurn
    end
  end
  leaveLine(turn, client, intent)
end

function ops.acquire(key, owner, lease, turn, client, intent, rank)
  local refusal, held = admit(key, owner, lease, turn, client, intent, rank)
  if not (refusal or held) then
    take(key, owner, lease)
  end
  return refusal or 1
end
