-- A caller that needs several keys at once would lose every race for the last of them, so it reserves them.
-- While a name has reservations, its turn's key is a sorted set of them, oldest first. The score is the
-- reservation's id, and the member is "KIND:EXPIRY:ID". Like the line, this never decides who may hold.
local RESERVATION_TTL = 15000
-- How long a free name waits for the caller that reserved it, which may be dead.
local RESERVATION_GRACE = 600

-- Gives whether there was one.
local function unreserve(turn, id)
  local entry = try('zrangebyscore', turn, id, id)[1]
  return entry and try('zrem', turn, entry)
end

local function reserve(turn, id, kind, ttl)
  if whoseTurn(turn) then
    try('del', turn)
  end
  unreserve(turn, id)
  try('zadd', turn, id, kind .. ':' .. digits(millis() + ttl) .. ':' .. id)
  try('pexpire', turn, RESERVATION_TTL)
end

-- Whether an attempt lets those go first who were waiting. A MultiLock's try does, if its caller will wait.
local function yields(intent, rank)
  return intent ~= 'keep' and (intent ~= 'try' or rank ~= nil)
end

-- For a name that is free. Gives how much longer it is reserved for another caller, or else nil and whether this
-- caller goes before everyone that a reservation holds back. `rank` is described in reservations.ts.
local function reservedForOther(turn, intent, rank)
  if not yields(intent, rank) then
    return nil
  end
  rank = tonumber(rank) or math.huge
  for _ = 1, 100 do
    local entry = try('zrange', turn, 0, 0)[1]
    if not entry then
      return nil
    end
    local kind, expiry, id = string.match(entry, '(%a+):(%d+):(%d+)')
    local left = expiry - millis()
    if left <= 0 then
      try('zrem', turn, entry)
    elseif math.abs(rank) <= tonumber(id) or (rank < 0 and kind == 'multi') then
      return nil, true
    else
      if left > RESERVATION_GRACE then
        reserve(turn, id, kind, RESERVATION_GRACE)
      end
      return math.min(left, RESERVATION_GRACE) + 1
    end
  end
end
