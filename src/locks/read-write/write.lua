function ops.acquireWrite(key, owner, lease, intent, client, turn, rank)
  local _, order = sideKeys()
  local field = owner .. ':write'
  local ttl, mode = readWriteState(key)
  if mode == 'write' and retake(key, field, lease) then
    return 1
  elseif mode == 'read' then
    ttl = settleReaders(key, owner)
    while ttl == 0 do
      spend(3)
      ttl = settleReaders(key, owner)
    end
  end
  local anyWaiting, firstWriter = waiting(key, turn)
  local readersFirst = anyWaiting and call('zcount', order, ADMITTED, ADMITTED) > 0
  local reservedFor, goesFirst
  if anyWaiting and not ttl then
    reservedFor, goesFirst = reservedForOther(turn, intent, rank)
  end
  local writerFirst = firstWriter and firstWriter ~= client and yields(intent, rank) and not goesFirst
  if ttl or reservedFor or readersFirst or writerFirst then
    return refuse(client, digits(micros()), intent, ttl or reservedFor)
  end
  if anyWaiting then
    dropWaiter(client)
  end
  call('hset', key, 'mode', 'write', field, '1')
  call('pexpire', key, lease)
  return 1
end

-- Lets the waiting readers go before the next writer. The writer still holds, so this may take several scripts.
local function admitReaders(key, field)
  local _, order = sideKeys()
  while true do
    local readers, admitted = call('zrangebyscore', order, WAITING, WAITING, 'limit', 0, 250), {}
    if #readers == 0 or call('hexists', key, field) == 0 then
      return
    end
    spend(#readers)
    for at, reader in ipairs(readers) do
      admitted[2 * at - 1], admitted[2 * at] = ADMITTED, reader
    end
    call('zadd', order, unpack(admitted))
  end
end

-- If it is `kept`, the same client's next writer follows at once, and only readers need to be woken.
function ops.releaseWrite(key, owner, channel, kept)
  local _, order = sideKeys()
  local field = owner .. ':write'
  admitReaders(key, field)
  if call('hdel', key, field) == 0 then
    return 0
  end
  local downgraded = settleReaders(key, owner)
  if downgraded then
    call('hset', key, 'mode', 'read')
  end
  if kept == '0' or downgraded or call('zcount', order, ADMITTED, ADMITTED) > 0 then
    publish(channel, '1')
  end
  return 1
end
