function ops.reserve(_, turn, id)
  reserve(turn, id, 'multi', RESERVATION_GRACE)
  return 1
end

function ops.unreserve(key, turn, id, channel)
  if unreserve(turn, id) and call('exists', key) == 0 then
    publish(channel, '0')
  end
  return 1
end
