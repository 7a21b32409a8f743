-- Gives 0 if no token has been given out.
local function latestToken(counter)
  local last = call('get', counter) or '0'
  if not string.find(last, '^%d+$') then
    conflict()
  end
  return tonumber(last)
end

-- The counter is the last key.
function ops.getToken()
  return latestToken(KEYS[lastKey])
end
