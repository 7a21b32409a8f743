function ops.endLease(key, channel, size, kept, holder)
  local exists = counterAt(key)
  local ended = call('zrem', (sideKeys()), holder)
  if exists and ended == 1 then
    deposit(key, channel, size, kept)
  end
  return ended
end
