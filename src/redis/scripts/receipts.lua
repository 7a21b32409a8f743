-- A receipt holds the stamp of the last request that used it, and then that request's result.
-- It is an operation's last key, and the stamp and its TTL are the first arguments.

local function resultIn(receipt, stamp)
  return receipt and string.sub(receipt, 1, #stamp) == stamp and string.sub(receipt, #stamp + 1)
end

local function receiptFor(stamp)
  return resultIn(call('get', KEYS[lastKey]), stamp)
end

local function signReceipt(stamp, ttl, result)
  call('set', KEYS[lastKey], stamp .. result, 'px', ttl)
end

-- An operation that runs `change` once however often the request arrives, and gives its first result.
local function withReceipt(change)
  return function(key, stamp, ttl, ...)
    local result = tonumber(receiptFor(stamp)) or change(key, ...)
    signReceipt(stamp, ttl, digits(result))
    return result
  end
end
