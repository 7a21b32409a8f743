-- Without a channel it wakes nobody, because the same client takes the lock again at once.
function ops.release(key, owner, channel)
  local released = onHash('hdel', key, owner) or 0
  if released == 1 and channel then
    announce(channel, '0')
  end
  return released
end
