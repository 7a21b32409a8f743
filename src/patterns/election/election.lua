-- An election is a fenced lock. `labelKey` has the leader's token and any label after a space, and is also the channel
-- that announces a new leader. A label decides nothing, so its key is not declared and its failures are ignored:
-- a Cluster slot that is migrating must not stop a renewal.

-- Side key: the token counter. Candidates stand in no line, where a dead one would delay the others.
function ops.elect(key, owner, lease, turn, labelKey, label)
  local token = ops.acquireFenced(key, owner, lease, turn, '', 'try')
  if token > 0 then
    try('set', labelKey, digits(token) .. (label and ' ' .. label or ''), 'px', lease)
    publish(labelKey, '0')
  end
  return token
end

function ops.renewTerm(key, owner, lease, labelKey)
  if not retake(key, owner, lease) then
    return 0
  end
  try('pexpire', labelKey, digits(call('pttl', key)))
  return 1
end

function ops.resign(key, owner, channel, labelKey)
  local released = call('hdel', key, owner)
  if released == 1 then
    try('del', labelKey)
    publish(channel, '0')
  end
  return released
end

-- Gives the latest token, whether an election gave it out, and any label.
local function latestTerm(labelKey)
  local token, stored = latestToken(sideKeys()), try('get', labelKey)
  stored = type(stored) == 'string' and stored or ''
  local label = string.match(stored, '^' .. digits(token) .. ' (.*)')
  return token, label ~= nil or stored == digits(token), label
end

-- Side key: the token counter. Gives the TTL, the owner, the token and any label; or nothing if nobody leads.
function ops.leader(key, labelKey)
  local ttl = exclusiveTtl(key)
  if not ttl then
    return {}
  end
  local token, _, label = latestTerm(labelKey)
  return { ttl, call('hgetall', key)[1], token, label }
end

-- Side key: the token counter. Gives the token and any label, or nothing for an ordinary fenced lock.
function ops.term(_, labelKey)
  local token, elected, label = latestTerm(labelKey)
  return elected and { token, label } or {}
end
