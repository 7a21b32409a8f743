-- Says which server ran it, and how that evicts, in the form of INFO.
local function field(section, name)
  local info = redis.pcall('info', section)
  return type(info) == 'string' and string.match(info, name .. ':[^\r]*\r\n') or ''
end

local runId = field('server', 'run_id')
-- Kvrocks can be set to abort a script that writes to a key which is not in KEYS. This one does not exist.
if runId == '' and KEYS[1] and field('server', 'kvrocks_version') ~= '' then
  redis.call('del', KEYS[1] .. ':undeclared')
end
return runId .. field('memory', 'maxmemory_policy')
