-- Looking at and clearing the record of the last run, which run.lua describes. It is the first side key.

-- Gives its TTL, the time since the start, the owner, the tick and whether it succeeded; or nothing.
function ops.lastRun()
  local record = sideKeys()
  local last = call('hmget', record, 'owner', 'startedAt', 'tick', 'unfinished')
  if not last[2] then
    return {}
  end
  return { call('pttl', record), millis() - last[2], last[1] or '', last[3] or '', last[4] ~= last[2] and 1 or 0 }
end

ops.clear = withReceipt(function()
  return call('del', (sideKeys()))
end)
