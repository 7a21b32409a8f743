-- `expires` is '1' from a client with the `expiresIn` option.
function ops.endLease(key, channel, size, kept, holder, expires)
  local exists = counterAt(key)
  local ended = call('zrem', (sideKeys()), holder)
  if exists and ended == 1 then
    deposit(key, channel, size, kept)
    if expires == '1' then
      shareTtl(key, sideKeys())
    end
  end
  return ended
end
