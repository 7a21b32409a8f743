-- A reader's lease is the longest TTL of its markers. Java writes one for each hold, and we write only the first.
-- The first side key is some owner's first marker, and the others' names follow from it.
local MARKER = ':rwlock_timeout:'
local MOST_MARKERS = 16

local function markerPrefix(owner)
  return string.sub((sideKeys()), 1, -(#owner + #MARKER + 2))
end

local function isReader(field)
  return field ~= 'mode' and string.sub(field, -6) ~= ':write'
end

-- Zero or less if the reader's lease has ended.
local function readerTtl(key, prefix, reader, count)
  local markers, longest = prefix .. reader .. MARKER, -1
  count = isJavaOwner(reader) and (tonumber(count) or conflict()) or 1
  for hold = 1, math.min(count, MOST_MARKERS) do
    local ttl = tonumber(try('pttl', markers .. hold)) or -1
    longest = math.max(longest, ttl == 0 and 1 or ttl)
  end
  -- While the slot migrates, a missing marker may be on the other node. Redis then refuses to look for two keys.
  local migrating = longest < 0 and not tonumber(try('exists', key, markers .. 1))
  if migrating or count > MOST_MARKERS then
    return math.max(call('pttl', key), longest, 1)
  end
  return longest
end
