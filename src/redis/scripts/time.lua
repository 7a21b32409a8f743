-- Redis's clock, and TTLs.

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

-- Lua's own conversion keeps only 14 digits. Formatting is slow, and a batch tends to repeat a number.
local lastNumber, lastDigits
local function digits(number)
  if number ~= lastNumber then
    lastNumber, lastDigits = number, string.format('%.0f', number)
  end
  return lastDigits
end

-- Never shortens the TTL. It writes even then, since WAIT confirms only what this connection wrote.
local function prolong(key, lease)
  local ttl = call('pttl', key)
  call('pexpire', key, ttl > tonumber(lease) and digits(ttl) or lease)
end
