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

local firstKey, lastKey
local function sideKeys()
  return unpack(KEYS, firstKey + 1, lastKey)
end

-- Read once: on some servers TIME moves during a script, and on others it does not.
local clock
local function micros()
  if not clock then
    local time = call('time')
    clock = time[1] * 1000000 + time[2]
  end
  return clock
end

local function millis()
  return (micros() - clock % 1000) / 1000
end

-- Lua's own conversion keeps only 14 digits. Formatting is dear, and a batch tends to repeat a number.
local lastNumber, lastDigits
local function digits(number)
  if number ~= lastNumber then
    lastNumber, lastDigits = number, string.format('%.0f', number)
  end
  return lastDigits
end

local function conflict()
  error('WRONGTYPE not this kind of object', 0)
end

local sharded = ARGV[2] == 'sharded'

-- Gives the number of listeners. A user without channel rights must still be able to release.
local function publish(channel, message)
  local listeners = tonumber(try('publish', channel, message)) or 0
  if sharded then
    listeners = listeners + (tonumber(try('spublish', channel, message)) or 0)
  end
  return listeners
end

-- Never shortens. It always writes, since WAIT vouches only for what this connection wrote.
local function prolong(key, lease)
  local ttl = call('pttl', key)
  call('pexpire', key, ttl > tonumber(lease) and digits(ttl) or lease)
end
