-- A client's record is a hash that describes its long holds and waits. It decides nothing about who holds.
local RECORD_TTL, INDEX_TTL = '6000', 60000

-- The rest of the arguments are fields and values, where an empty value deletes. They are the changes since
-- version `previous`, so this gives 0 if the record is not at that version. An empty `previous` starts afresh.
function ops.write(key, previous, version, clientTime, ...)
  if previous == '' then
    call('del', key)
  elseif call('hget', key, 'version') ~= previous then
    return 0
  end
  call('hset', key, 'version', version, 'clockOffset', digits(millis() - clientTime))
  call('pexpire', key, RECORD_TTL)
  local changes = { ... }
  for at = 1, #changes, 2 do
    if changes[at + 1] == '' then
      call('hdel', key, changes[at])
    else
      call('hset', key, changes[at], changes[at + 1])
    end
  end
  return 1
end

function ops.erase(key)
  return call('del', key)
end

-- Gives the time on that client's clock, the number of its last complete update, and the field; or nothing.
function ops.read(key, field)
  local values = call('hmget', key, 'clockOffset', 'update', field)
  return values[3] and { millis() - values[1], tonumber(values[2]) or 0, values[3] } or {}
end

-- An object's index lists the clients whose records have waiters for it, by when each last said so.
function ops.index(_, client)
  local index = KEYS[lastKey]
  local stale = call('zrangebyscore', index, '-inf', digits(millis() - INDEX_TTL), 'limit', 0, 1)[1]
  if stale then
    call('zrem', index, stale)
  end
  call('zadd', index, digits(millis()), client)
  return call('pexpire', index, INDEX_TTL)
end

function ops.unindex(_, client)
  return call('zrem', KEYS[lastKey], client)
end

function ops.indexed()
  return call('zrange', KEYS[lastKey], -1000, -1)
end

-- Some of a lock's fields, or none if the key is something else.
function ops.owners(key)
  local fields = try('hrandfield', key, 16)
  return fields and not fields.err and fields or {}
end
