function ops.renew(key, owner, lease)
  return retake(key, owner, lease) and 1 or 0
end

function ops.check(key, owner)
  return onHash('hexists', key, owner) or 0
end

-- The count is absolute, so a resent request cannot add to it.
function ops.recount(key, owner, lease, count)
  if not retake(key, owner, lease) then
    return 0
  end
  call('hset', key, owner, count)
  return 1
end

function ops.shorten(key, owner, lease, count)
  if call('hexists', key, owner) == 0 then
    return 0
  end
  call('hset', key, owner, count)
  -- Beside its mode and its writer, a read-write lock may have readers that need the TTL.
  if call('hlen', key) <= 2 and call('pttl', key) > tonumber(lease) then
    call('pexpire', key, lease)
  end
  return 1
end
