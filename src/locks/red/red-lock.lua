-- One server's vote. Lines on separate servers would disagree and split the vote, so there is none here:
-- a client that has released stands aside for a moment instead.
local STAND_ASIDE = '5'

function ops.vote(key, owner, lease, turn, aside)
  if mayExist(key, turn) then
    local ttl = exclusiveTtl(key)
    if ttl then
      return retake(key, owner, lease) and 1 or -(ttl + 1)
    end
    if whoseTurn(turn) == aside then
      return -tonumber(STAND_ASIDE)
    end
  end
  take(key, owner, lease)
  return 1
end

function ops.unvote(key, owner, channel, turn, aside, ownListeners)
  local released = call('hdel', key, owner)
  if released == 1 and publish(channel, '0') > tonumber(ownListeners) then
    try('set', turn, aside, 'px', STAND_ASIDE)
  end
  return released
end
