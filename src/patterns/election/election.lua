-- An election is a fenced lock. `labelKey` has the leader's token, a space and its label, and is also the channel
-- that announces a new leader. A label decides nothing, so its key is not declared and its failures are ignored:
-- a Cluster slot that is migrating must not stop a renewal.

-- Side key: the token counter. Candidates stand in no line, where a dead one would delay the others.
function ops.elect(key, owner, lease, turn, labelKey, label)
  local token = ops.acquireFenced(key, owner, lease, turn, '', 'try')
  if token > 0 then
    if label then
      try('set', labelKey, digits(token) .. ' ' .. label, 'px', lease)
    end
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

-- Side key: the token counter. Gives the TTL, the owner, the token and any label; or nothing if nobody leads.
function ops.leader(key, labelKey)
  local ttl = exclusiveTtl(key)
  if not ttl then
    return {}
  end
  local token, stored = latestToken(sideKeys()), try('get', labelKey)
  local label = type(stored) == 'string' and string.match(stored, '^' .. digits(token) .. ' (.*)') or nil
  return { ttl, call('hgetall', key)[1], token, label }
end
