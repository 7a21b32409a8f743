-- Whether any of the further arguments, which are keys of the object `key`, may exist. It takes one command.
local function mayExist(key, ...)
  -- Braces that form no hash tag put its keys in different Cluster slots. After a command that spans slots,
  -- Valkey 9.1 refuses the keys of every later script on the node.
  if sharded and string.find(key, '[{}]') and not string.find(key, '^[^{]*{[^}]+}') then
    return true
  end
  return try('exists', ...) ~= 0
end
