-- Gives the number of listeners. A user without channel rights must still be able to release.
local function publish(channel, message)
  local listeners = tonumber(try('publish', channel, message)) or 0
  if sharded then
    listeners = listeners + (tonumber(try('spublish', channel, message)) or 0)
  end
  return listeners
end
