-- The receipt is the only record of permits that have no owner.
function ops.take(key, stamp, ttl, initial, size, turn, client, intent)
  local reply = receiptFor(stamp) and 1 or withdraw(key, initial, size, turn, client, intent)
  if reply > 0 then
    signReceipt(stamp, ttl, size)
  end
  return reply
end

function ops.untake(key, stamp, _, channel)
  local size = receiptFor(stamp)
  if size then
    call('del', KEYS[lastKey])
    if counterAt(key) then
      deposit(key, channel, size, '0')
    end
  end
  return size and 1 or 0
end
