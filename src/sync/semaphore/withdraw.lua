-- How often a client asks again while permits are saved up for it.
local RESERVATION = 1000
-- Leases are counted here only to order attempts, so an estimate will do.
local RESERVATION_SAMPLE = 64

-- Gives minus the time after which to ask again, or 0 if that is unknown. Where the client may have a use for
-- them, that comes in a list with the free permits and with `reach`, the free and the leased ones together.
local function refuse(size, free, turn, client, othersTurn, hadTurn)
  local reach = size > 1 and free + leased(RESERVATION_SAMPLE) or nil
  local delay = othersTurn
  if hadTurn and free > 0 then
    -- Leased permits come back even after a crash, so they are saved up for it. Small requests would starve it.
    if reach >= size then
      try('set', turn, client, 'px', digits(2 * RESERVATION))
      delay = RESERVATION
    else
      -- Too few for this request, but perhaps enough for another.
      publish(turn, '')
    end
  end
  if not delay then
    local nextEnd = call('zrange', (sideKeys()), 0, 0, 'withscores')[2]
    delay = nextEnd and math.max(math.min(nextEnd - millis() + 1, JAVA_MAX), 1) or 0
  end
  return (reach or free > 0) and { -delay, free, reach } or -delay
end

-- Gives one more than the permits left, or else nil and the refusal.
local function withdraw(key, setup, amount, turn, client, intent, nested)
  local size, free = tonumber(amount), counterAt(key)
  if not free or free < size then
    free = freePermits(key, sibling('redisson_sc', turn), setup) or 0
  end
  local othersTurn, hadTurn = takeTurn(turn, client, intent)
  -- A caller that holds permits goes out of turn: the other client may be waiting for the very ones that it holds.
  if free < size or othersTurn and nested ~= '1' then
    joinLine(turn, client, intent, hadTurn)
    return nil, refuse(size, free, turn, client, othersTurn, hadTurn)
  end
  free = call('decrby', key, amount)
  leaveLine(turn, client, intent)
  if hadTurn and free > 0 then
    passTurn(turn, 0)
  end
  return free + 1
end

function ops.leave(key, channel, _, turn, client)
  if abandonLine(turn, client) then
    offer(channel, counterAt(key) or 0, announce)
  end
  return 1
end
