-- Gives the TTL, the count, why it is broken or '', and the time until its deadline if it has one. Gives nothing for
-- an open latch, or for a number that has no side key, which may be the application's.
function ops.state(key)
  local count = countAt(key)
  local round, notes, witness = sideKeys()
  if count == 0 or call('exists', round) + call('exists', notes) + call('exists', witness) == 0 then
    return {}
  end
  local breakage, timeLeft = breakageOf(key, count)
  return { call('pttl', key), count, breakage or '', not breakage and timeLeft or nil }
end
