function ops.leave(key, client, channel, turn)
  if abandonLine(turn, client) and call('exists', key) == 0 then
    announce(channel, '0')
  end
  return 1
end
