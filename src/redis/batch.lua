-- Closes every script, and runs a batch of its operations.
-- ARGV: the connection's void key, the publishing mode, then for each operation a header
-- "name keyCount argCount" and its arguments. Gives a reply or an error for each.

-- The client gave up on the connection that carried this batch, and may have undone it already.
if try('exists', ARGV[1]) == 1 then
  return redis.error_reply('TRYAGAIN the connection is void')
end

local replies, count = {}, 0
local header, operation, keyCount, argCount
local at, last = 3, #ARGV
lastKey = 0
while at <= last do
  if ARGV[at] ~= header then
    header = ARGV[at]
    local name, keys, args = string.match(header, '(%a+) (%d+) (%d+)')
    operation, keyCount, argCount = ops[name], tonumber(keys), tonumber(args)
  end
  firstKey, lastKey = lastKey + 1, lastKey + keyCount
  local ok, reply = pcall(operation, KEYS[firstKey], unpack(ARGV, at + 1, at + argCount))
  if not ok and type(reply) ~= 'table' then
    reply = { err = reply }
  end
  count = count + 1
  replies[count] = reply
  at = at + argCount + 1
end
return replies
