-- Gives the TTL, the rate, the window and the free permits, or nothing. It changes nothing.
function ops.state(key)
  local limiter = readConfig(key)
  -- A hash with any further field is the application's.
  if not limiter or call('hlen', key) > 3 + call('hexists', key, 'keepAliveTime') + call('hexists', key, CLAIM) then
    return {}
  end
  local since = '(' .. limiter.window.start
  local grants = call('zrangebyscore', limiter.log, since, '+inf', 'limit', 0, LONGEST_READ)
  spend(#grants / 8)
  local used = sumOf(grants) + call('zcount', limiter.log, since, '+inf') - #grants
  return { call('pttl', key), limiter.rate, limiter.per, math.max(limiter.rate - used, 0) }
end
