-- Looking at and freeing locks of any kind. `side` is exclusive, read, write or any.
local PAGE = 200

-- One page of the hash, and the cursor of the next or '0'.
local function fieldsFrom(key, cursor)
  if cursor == '0' and call('hlen', key) <= PAGE then
    return call('hgetall', key), '0'
  end
  local page = call('hscan', key, cursor, 'count', PAGE)
  return page[2], page[1]
end

local function stateOn(key, side, admitsForeign)
  local ttl, mode, foreign = lockState(key, admitsForeign)
  if ttl and side ~= 'any' and (side == 'exclusive') == (mode and true or false) then
    conflict()
  end
  return ttl, mode, foreign
end

-- Side keys: the first read marker of an owner with an empty name, the fair queue, the token counter.
-- Gives the next cursor and, if this page has holders, the kind, the TTL, the owners with their counts, and the queue.
function ops.inspect(key, side, cursor)
  local _, queue, counter = sideKeys()
  local ttl, mode, foreign = stateOn(key, side, true)
  if foreign then
    -- Its value is the secret that releases it, or else the application's data.
    return { '0', 'lock', ttl, { { 'another library', '1' } }, {} }
  end
  local holders, readersTtl, fields, nextCursor = {}, 0, fieldsFrom(key, cursor)
  spend(#fields / 2)
  for at = 1, #fields, 2 do
    local field, count = fields[at], fields[at + 1]
    local shown = field ~= 'mode' and side ~= 'read'
    if mode and isReader(field) then
      local left = readerTtl(key, markerPrefix(''), field, count)
      readersTtl = math.max(readersTtl, left)
      shown = left > 0 and side ~= 'write'
    end
    if shown then
      table.insert(holders, { field, count })
    end
  end
  if #holders == 0 then
    return { nextCursor }
  elseif side == 'read' or mode == 'read' then
    return { nextCursor, 'read', math.min(ttl, readersTtl), holders, {} }
  end
  local waiters = call('lrange', queue, 0, 9999)
  spend(#waiters / 10)
  local kind = mode or (#waiters > 0 and 'fair') or (call('exists', counter) == 1 and 'fenced') or 'lock'
  return { nextCursor, kind, ttl, holders, waiters }
end

-- Side keys: as above, then the receipt.
ops.forceUnlock = withReceipt(function(key, side, lockChannel, readWriteChannel)
  local _, queue = sideKeys()
  local ttl, mode = stateOn(key, side)
  if not ttl or (mode and side ~= 'any' and side ~= mode) then
    return 0
  end
  local fields = mode and call('hrandfield', key, PAGE) or {}
  spend(#fields)
  call('del', key)
  if mode then
    -- A marker means nothing without its field, so any others are left to expire.
    for _, field in ipairs(fields) do
      call('del', markerPrefix('') .. field .. MARKER .. 1)
    end
    publish(readWriteChannel, mode == 'write' and '1' or '0')
    return 1
  end
  publish(lockChannel, '0')
  local first = call('lindex', queue, 0)
  if first then
    publish(lockChannel .. ':' .. first, '0')
  end
  return 1
end)
