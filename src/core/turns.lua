-- Clients that wait for one name stand in a line, and a release calls only the first: no herd, and no
-- client is starved. This orders attempts and never decides who may hold, so its keys are not declared
-- and every failure is ignored: a slot that is migrating must not stop a release.
local TURN_TTL, LINE_TTL, JAVA_HEAD_START = '100', '15000', '3'

-- Another of the same object's keys or channels. All are a word, a colon and the tagged name.
local function sibling(word, name)
  return word .. string.match(name, ':.*')
end

local function lineOf(turn)
  return sibling('latchwork_line', turn)
end

local function calledClient(turn)
  local ticket = try('get', turn)
  return ticket and type(ticket) == 'string' and ticket
end

-- `listeners` have just heard of the release on Redisson's channel.
local function callNext(turn, listeners)
  local called = calledClient(turn)
  if called == 'java' then
    called = nil
  end
  local line = lineOf(turn)
  local front = called and { called } or try('zrange', line, '0', '1')
  local ticket = front[1]
  -- A lone listener is no herd, and has been woken already.
  local alone = listeners == 1 and #front == 1 and not called
  -- Only our clients also listen here. Java stands in no line, so it gets a head start instead.
  if not alone and listeners > publish(turn, ticket or '') then
    try('set', turn, 'java', 'px', JAVA_HEAD_START)
  elseif ticket and not called then
    try('zrem', line, ticket)
    try('set', turn, ticket, 'px', TURN_TTL)
  end
end

local function announce(channel, message)
  local listeners = publish(channel, message)
  if listeners > 0 then
    callNext(sibling('latchwork_turn', channel), listeners)
  end
end

-- Gives how much longer the turn is another's, or else whether it was this client's.
local function takeTurn(turn, ticket, stance)
  local called = stance ~= 'try' and calledClient(turn)
  if called == ticket then
    try('del', turn)
    return nil, true
  end
  return called and stance ~= 'keep' and math.max(call('pttl', turn), 0) + 1 or nil, false
end

-- A client that was called, and found it taken after all, keeps its place at the front.
local function joinLine(turn, ticket, stance, wasCalled)
  if stance ~= 'try' then
    try('zadd', lineOf(turn), 'nx', wasCalled and 0 or digits(micros()), ticket)
    try('pexpire', lineOf(turn), LINE_TTL)
  end
end

local function stepOutOfLine(turn, ticket, stance)
  if stance == 'rewait' or stance == 'keep' then
    try('zrem', lineOf(turn), ticket)
  end
end

-- Gives true unless another client is already on its way.
local function quitLine(turn, ticket)
  try('zrem', lineOf(turn), ticket)
  return not takeTurn(turn, ticket, 'wait')
end
