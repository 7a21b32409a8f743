-- Joining and leaving the line. `intent` is an Intent of primitive.ts.
local LINE_TTL = '15000'

-- Gives how much longer the turn is another client's, or else nil and whether it was this client's.
local function takeTurn(turn, client, intent)
  local current = intent ~= 'try' and whoseTurn(turn)
  if current == client then
    try('del', turn)
    return nil, true
  end
  return current and intent ~= 'keep' and math.max(call('pttl', turn), 0) + 1 or nil, false
end

-- A client that had the turn, and was refused all the same, goes back to the front.
local function joinLine(turn, client, intent, hadTurn)
  if intent ~= 'try' then
    try('zadd', lineOf(turn), 'nx', hadTurn and 0 or digits(micros()), client)
    try('pexpire', lineOf(turn), LINE_TTL)
  end
end

-- After a grant.
local function leaveLine(turn, client, intent)
  if intent == 'rewait' or intent == 'keep' then
    try('zrem', lineOf(turn), client)
  end
end

-- For a client that gives up. Gives true unless another client has the turn, and so is awake already.
local function abandonLine(turn, client)
  try('zrem', lineOf(turn), client)
  return not takeTurn(turn, client, 'wait')
end
