-- Clients that wait for one name stand in a line, and a release gives the turn to the first: not every client
-- asks at once, and none starves. This orders attempts and never decides who may hold, so its keys are not
-- declared and every failure is ignored: a Cluster slot that is migrating must not stop a release.

-- Another of the same object's keys or channels. All are a word, a colon and the tagged name.
local function sibling(word, name)
  return word .. string.match(name, ':.*')
end

local function lineOf(turn)
  return sibling('latchwork_line', turn)
end

-- Gives the client, if any, and whether the name has reservations instead.
local function whoseTurn(turn)
  local client = try('get', turn)
  return type(client) == 'string' and client, type(client) == 'table'
end
