-- Opens every script. An operation is `ops.name(key, ...args)`; sideKeys() gives its other keys.
-- Any operation may be sent again after a lost reply, and must then change nothing twice.
local call, try, tonumber = redis.call, redis.pcall, tonumber
local ops = {}

-- ARGV starts with the connection's void key and the publishing mode. If that key is set, the client gave up
-- on the connection that carried this call, and may have undone it already.
if try('exists', ARGV[1]) == 1 then
  return redis.error_reply('TRYAGAIN the connection is void')
end

-- Turns what pcall gives into a reply or an error.
local function outcome(ok, reply)
  return (ok or type(reply) == 'table') and reply or { err = reply }
end

-- For a proxy's sake, a further key may come first that only chooses the server.
local KEYS = ARGV[2] == 'routed' and { unpack(KEYS, 2) } or KEYS
local firstKey, lastKey
local function sideKeys()
  return unpack(KEYS, firstKey + 1, lastKey)
end

local function conflict()
  error('WRONGTYPE not this kind of object', 0)
end

local sharded = ARGV[2] == 'sharded'
