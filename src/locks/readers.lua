-- A reader's lease is the TTL of its markers, one for each hold. The first side key is some owner's first
-- marker, and the others' names follow from it.
local MARKER = ':rwlock_timeout:'

local function markerPrefix(owner)
  return string.sub((sideKeys()), 1, -(#owner + #MARKER + 2))
end

local function isReader(field)
  return field ~= 'mode' and string.sub(field, -6) ~= ':write'
end

-- Zero or less if the reader's lease has ended.
local function readerTtl(prefix, reader, count)
  local longest = -1
  for hold = 1, math.min(tonumber(count) or conflict(), 1000) do
    local ttl = call('pttl', prefix .. reader .. MARKER .. hold)
    longest = math.max(longest, ttl == 0 and 1 or ttl)
  end
  return longest
end
