function ops.available(key, rate, per, channel)
  local limiter = open(key, nil, rate, per, channel)
  if not limiter then
    return 0
  end
  prune(limiter)
  return math.max(math.min(limiter.free, limiter.rate), 0)
end

ops.trySetRate = withReceipt(function(key, rate, per)
  if readConfig(key) then
    return 0
  end
  configure(key, nil, rate, per, false)
  return 1
end)

ops.setRate = withReceipt(function(key, rate, per, channel)
  configure(key, load(key), rate, per, false, channel)
  return 1
end)

ops.delete = withReceipt(function(key, channel)
  local limiter = load(key)
  if not limiter then
    return 0
  end
  -- Fails if the key is not a log.
  call('zcard', limiter.log)
  call('del', key, limiter.value, limiter.log)
  publish(channel, '0')
  return 1
end)
