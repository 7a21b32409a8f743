-- The log of grants, as Redisson has it: a sorted set by time, whose members are a length byte, an id of that
-- length, and a count in four bytes, lowest first. Java adds a member for each grant. We add to the member at
-- the end of the present bucket, a thousandth of the window, so a permit may return that much late but never early.
local LARGEST_COUNT = 4294967295
-- Only a log that Java fills is longer than this.
local LONGEST_READ = 4000

local function countOf(member)
  if #member ~= (string.byte(member) or 0) + 5 then
    conflict()
  end
  local a, b, c, d = string.byte(member, -4, -1)
  return a + 256 * (b + 256 * (c + 256 * d))
end

local function sumOf(members)
  local sum = 0
  for at = 1, #members do
    sum = sum + countOf(members[at])
  end
  return sum
end

-- What follows from a window's length at this moment. A batch needs it for many limiters, and formatting is slow.
local windows, windowCount = {}, 0
local function windowOf(per)
  local window = windows[per]
  if not window then
    local width = math.max(math.floor(per / 1000), 1)
    local bucketEnd = math.ceil(math.ceil(micros() / 1000) / width) * width
    windowCount = windowCount + 1
    window = {
      -- The longest that a grant stays in the log.
      span = per + width,
      start = digits(millis() - per),
      bucketEnd = digits(bucketEnd),
      newId = string.char(16) .. string.sub(redis.sha1hex(digits(micros()) .. windowCount), 1, 16),
    }
    windows[per] = window
  end
  return window
end

-- Adds `count` to the present bucket's `member`, or else makes one.
local function addToBucket(log, window, member, count)
  local id = window.newId
  if member then
    id, count = string.sub(member, 1, -5), count + countOf(member)
  end
  local low = count % 65536
  local high = (count - low) / 65536
  local bytes = string.char(low % 256, (low - low % 256) / 256, high % 256, (high - high % 256) / 256)
  -- In this order, since an empty set would lose its TTL.
  call('zadd', log, window.bucketEnd, id .. bytes)
  if member then
    call('zrem', log, member)
  end
end

-- Beyond what it reads, it takes each grant for one permit.
local function loggedPermits(log)
  local members = call('zrange', log, 0, LONGEST_READ - 1)
  spend(#members / 8)
  return sumOf(members) + call('zcard', log) - #members
end

-- Gives a function that tells in how many milliseconds a number of permits will have returned, at the earliest.
local function returnTimes(log, per)
  local sums, scores, isRead = {}, {}, false
  local function readMore()
    local first, last = #sums, math.min(#sums * 8, LONGEST_READ - 1)
    spend((last - first) / 4)
    local page = call('zrange', log, first, last, 'withscores')
    for at = 1, #page, 2 do
      table.insert(sums, (sums[#sums] or 0) + countOf(page[at]))
      table.insert(scores, page[at + 1])
    end
    isRead = #sums <= last
  end
  return function(permits)
    if permits <= 0 then
      return 0
    end
    while (sums[#sums] or 0) < permits and not isRead and #sums < LONGEST_READ do
      readMore()
    end
    local low, high = 1, isRead and #sums + 1 or #sums
    while low < high do
      local middle = math.floor((low + high) / 2)
      if sums[middle] < permits then
        low = middle + 1
      else
        high = middle
      end
    end
    -- What the log does not have yet is being granted now.
    return math.max(math.ceil(scores[low] or windowOf(per).bucketEnd) + per - millis(), 1)
  end
end
