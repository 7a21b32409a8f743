function ops.renew(key, owner, lease)
  return retake(key, owner, lease) and 1 or 0
end

function ops.check(key, owner)
  return call('hexists', key, owner)
end

-- The count is absolute, so a resent request cannot add to it.
function ops.recount(key, owner, lease, count)
  if not retake(key, owner, lease) then
    return 0
  end
  call('hset', key, owner, count)
  return 1
end
