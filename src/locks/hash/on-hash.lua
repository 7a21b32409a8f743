-- Runs a command of hashes, or gives nil if the key is of another type, as when another library holds the lock.
local function onHash(...)
  local reply = try(...)
  if type(reply) ~= 'table' then
    return reply
  elseif not string.find(reply.err, 'WRONGTYPE') then
    error(reply)
  end
end
