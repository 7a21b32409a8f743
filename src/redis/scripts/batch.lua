-- Closes a script that runs a batch of operations. Gives a reply or an error for each.
-- The rest of ARGV is runs of calls to one operation. A run is a header
-- "name keyCount callCount shape", the arguments that its calls share, and then each call's own.
-- The shape has "=" for each shared argument and "*" for each other.

local replies, count, args, own = {}, 0, {}, {}
local argv, keys, pcall, unpack = ARGV, KEYS, pcall, unpack
local at, last = 3, #argv
lastKey = 0
while at <= last do
  local name, keyCount, callCount, shape = string.match(argv[at], '(%a+) (%d+) (%d+) (.*)')
  local operation, argCount, ownCount = ops[name], #shape, 0
  keyCount, at = tonumber(keyCount), at + 1
  for place = 1, argCount do
    if string.byte(shape, place) == 61 then
      args[place], at = argv[at], at + 1
    else
      ownCount = ownCount + 1
      own[ownCount] = place
    end
  end
  for _ = 1, tonumber(callCount) do
    for column = 1, ownCount do
      args[own[column]], at = argv[at], at + 1
    end
    firstKey, lastKey = lastKey + 1, lastKey + keyCount
    count = count + 1
    replies[count] = outcome(pcall(operation, keys[firstKey], unpack(args, 1, argCount)))
  end
end
return replies
