-- Closes a script that runs one call of `operation`, whose arguments are the rest of ARGV.
firstKey, lastKey = 1, #KEYS
return { outcome(pcall(operation, KEYS[1], unpack(ARGV, 3))) }
