function ops.acquireWrite(key, owner, lease, intent, client)
  local _, order = sideKeys()
  local field = owner .. ':write'
  local ttl, mode = readWriteState(key)
  if mode == 'write' and retake(key, field, lease) then
    return 1
  elseif mode == 'read' then
    ttl = settleReaders(key, owner)
  end
  local anyWaiting, firstWriter = waiting()
  local readersFirst = anyWaiting and call('zcount', order, ADMITTED, ADMITTED) > 0
  local writerFirst = firstWriter and firstWriter ~= client and intent ~= 'try' and intent ~= 'keep'
  if ttl or readersFirst or writerFirst then
    return refuse(client, digits(micros()), intent, ttl)
  end
  if anyWaiting then
    dropWaiter(client)
  end
  call('hset', key, 'mode', 'write', field, '1')
  call('pexpire', key, lease)
  return 1
end

-- If it is `kept`, the same client's next writer follows at once, and only readers need to be woken.
function ops.releaseWrite(key, owner, channel, kept)
  local _, order = sideKeys()
  if call('hdel', key, owner .. ':write') == 0 then
    return 0
  end
  local downgraded, readers = settleReaders(key, owner), call('zrangebyscore', order, WAITING, WAITING)
  if downgraded then
    call('hset', key, 'mode', 'read')
  end
  for _, reader in ipairs(readers) do
    call('zadd', order, ADMITTED, reader)
  end
  if kept == '0' or downgraded or #readers > 0 then
    publish(channel, '1')
  end
  return 1
end
