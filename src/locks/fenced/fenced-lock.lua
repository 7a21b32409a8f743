-- The plain lock, whose grant is a token. Side key: the counter.
function ops.acquireFenced(key, owner, lease, turn, client, intent, rank)
  local counter = sideKeys()
  local last = latestToken(counter)
  local refusal, held = admit(key, owner, lease, turn, client, intent, rank)
  if refusal then
    return refusal
  end
  if held and last > 0 then
    return last
  end
  -- Never below the clock, so tokens still rise after a restart has lost the counter.
  local token = math.max(last + 1, micros())
  call('set', counter, digits(token))
  take(key, owner, lease)
  return token
end
