-- Closes a script that runs one call, whose arguments are the rest of ARGV.
firstKey, lastKey = 1, #KEYS
return { outcome(pcall(OPERATION, KEYS[1], unpack(ARGV, 3))) }
