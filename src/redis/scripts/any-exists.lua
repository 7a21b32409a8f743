-- Whether `key` or its side key may exist, found with one command.
local function mayExist(key, sideKey)
  -- Braces that form no hash tag put the two in different Cluster slots. After a command that spans slots,
  -- Valkey 9.1 refuses the keys of every later script on the node.
  if sharded and string.find(key, '[{}]') and not string.find(key, '^[^{]*{[^}]+}') then
    return true
  end
  return try('exists', key, sideKey) ~= 0
end
