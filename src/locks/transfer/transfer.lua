-- Gives a lock to another owner in one step, so that it is never free. The key exists throughout.
local function replaceOwner(key, from, to)
  if call('hexists', key, from) == 0 then
    return false
  end
  call('hset', key, to, '1')
  call('hdel', key, from)
  return true
end

-- `to` is new with each request, so if it has the lock, this request has run before.
function ops.reassign(key, from, to, lease, channel)
  if not replaceOwner(key, from, to) then
    return retake(key, to, lease) and 1 or 0
  end
  -- Waiters sleep until the end of the lease that they were told of.
  if call('pttl', key) > tonumber(lease) then
    publish(channel, '0')
  end
  call('pexpire', key, lease)
  return 1
end

function ops.restore(key, from, to)
  return replaceOwner(key, from, to) and 1 or 0
end
