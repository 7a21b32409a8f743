-- How often a client asks again while permits are saved up for it.
local RESERVATION = 1000

-- Gives one more than the permits left, or minus the time until a lease ends (0 if there is none).
local function withdraw(key, initial, size, turn, client, intent)
  local free = counterAt(key)
  if not free or free < tonumber(size) then
    free = freePermits(key, sibling('redisson_sc', turn), initial) or 0
  end
  local othersTurn, hadTurn = takeTurn(turn, client, intent)
  if othersTurn or free < tonumber(size) then
    joinLine(turn, client, intent, hadTurn)
    if hadTurn and free > 0 then
      -- Leased permits come back even after a crash, so they are saved up for it. Small requests would starve it.
      if free + leased() >= tonumber(size) then
        try('set', turn, client, 'px', digits(2 * RESERVATION))
        return -RESERVATION
      end
      -- Too few for this client, but perhaps enough for another.
      publish(turn, '')
    end
    local nextEnd = call('zrange', (sideKeys()), 0, 0, 'withscores')[2]
    return -(othersTurn or nextEnd and math.min(nextEnd - millis() + 1, JAVA_MAX) or 0)
  end
  free = call('decrby', key, size)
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
