-- Gives the integer at `key`, or nil if there is none.
local function counterAt(key)
  local value = call('get', key)
  if value and not (value == '0' or string.find(value, '^%-?[1-9]%d*$') and #value < 16) then
    conflict()
  end
  return tonumber(value)
end
