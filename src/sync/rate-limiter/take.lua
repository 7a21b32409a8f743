-- Takes permits for any number of one client's callers at once.
--
-- The waiter that has waited longest has a claim: its permits are saved up for it, or smaller and quicker requests
-- could starve it. The claim is "CLIENT PERMITS SINCE UNTIL", and lapses if that waiter does not come back.
local CLAIM_GRACE, LONGEST_SLEEP = 250, 5000
local GRANTED, ABOVE_RATE = '0', '-1'

-- Gives the permits that the caller must leave alone, and for how long at most.
local function claimedByOthers(limiter, client, since)
  local owner, permits, claimedSince, claimEnd = string.match(limiter.claim or '', '^(%d+) (%d+) (%d+) (%d+)$')
  if not owner or owner == client or tonumber(claimEnd) <= millis() or since and since < tonumber(claimedSince) then
    return 0, 0
  end
  return tonumber(permits), claimEnd - millis()
end

-- Gives the permits to charge, each caller's answer, and the size and delay of a waiter that is refused.
-- Waiters are served `inOrder`, so none passes one that is refused.
local function share(limiter, sizes, room, claimed, claimLeft, inOrder)
  local charge, answers, refused, firstRefused = 0, {}, {}, nil
  for size in string.gmatch(sizes, '%d+') do
    size = tonumber(size)
    if size > limiter.rate then
      table.insert(answers, ABOVE_RATE)
    elseif size == 0 or charge + size <= room and not (inOrder and firstRefused) then
      charge = charge + size
      table.insert(answers, GRANTED)
    else
      firstRefused = firstRefused or size
      table.insert(answers, inOrder and firstRefused or size)
      table.insert(refused, #answers)
    end
  end
  spend(#answers / 8)
  local timeUntil, delays = returnTimes(limiter.log, limiter.per), {}
  for _, at in ipairs(refused) do
    local size = answers[at]
    local short = size + charge - limiter.free
    delays[size] = delays[size] or digits(math.max(timeUntil(short), math.min(timeUntil(short + claimed), claimLeft), 1))
    answers[at] = delays[size]
  end
  return charge, answers, firstRefused, firstRefused and tonumber(delays[firstRefused])
end

local function updateClaim(limiter, client, since, size, delay)
  if size then
    local claimEnd = millis() + math.min(delay, LONGEST_SLEEP) + CLAIM_GRACE
    call('hset', limiter.key, CLAIM, table.concat({ client, digits(size), digits(since), digits(claimEnd) }, ' '))
    keep(limiter)
  elseif string.match(limiter.claim or '', '^%d+') == client then
    call('hdel', limiter.key, CLAIM)
  end
end

-- `sizes` is what each caller asks for, and `total` their sum. `client` and `waited` are empty unless they wait.
-- If all are granted, gives one more than the permits that were free. Otherwise gives "RATE FREE", and for each
-- caller GRANTED, ABOVE_RATE or the time after which to ask again. Last side key: the receipt.
function ops.take(key, stamp, ttl, total, sizes, client, waited, rate, per, channel)
  local value, log, receipt = sideKeys()
  local stored = call('mget', value, receipt)
  local earlier = resultIn(stored[2], stamp)
  if earlier then
    -- WAIT confirms only what this connection wrote.
    call('set', receipt, stored[2], 'keepttl')
    return tonumber(earlier) or earlier
  end
  local limiter = open(key, stored[1], rate, per, channel)
  if not limiter then
    return '0 0 ' .. string.gsub(sizes, '%d+', ABOVE_RATE)
  end
  local since = waited ~= '' and millis() - waited
  local claimed, claimLeft = 0, 0
  if limiter.claim then
    claimed, claimLeft = claimedByOthers(limiter, client, since)
  end
  local charge, window = tonumber(total), limiter.window
  local bucket = call('zrangebyscore', log, window.bucketEnd, window.bucketEnd)[1]
  -- Whoever opened the bucket has pruned the log, and has seen to its TTL.
  local logTtl = (not bucket or charge + claimed > limiter.free) and prune(limiter)
  local free = math.max(math.min(limiter.free, limiter.rate) - claimed, 0)
  local room = math.min(free, LARGEST_COUNT - (bucket and countOf(bucket) or 0))
  local reply, answers, size, delay = free + 1
  if charge > room then
    charge, answers, size, delay = share(limiter, sizes, room, claimed, claimLeft, since)
    reply = digits(limiter.rate) .. ' ' .. digits(free) .. ' ' .. table.concat(answers, ' ')
  end
  if charge > 0 then
    addToBucket(log, window, bucket, charge)
    setFree(limiter, limiter.free - charge)
    if logTtl and logTtl <= window.span and (logTtl ~= -1 or limiter.keepAlive > 0) then
      keep(limiter)
    end
    -- Once the charge has left the window, a resent request must be charged anew: its callers go on only then.
    ttl = window.span < tonumber(ttl) and digits(window.span) or ttl
    signReceipt(stamp, ttl, answers and reply or string.format('%d', reply))
  end
  if since and claimed == 0 then
    updateClaim(limiter, client, since, size, delay)
  end
  return reply
end

function ops.leave(key, client, channel)
  if string.match(call('hget', key, CLAIM) or '', '^%d+') == client then
    call('hdel', key, CLAIM)
    publish(channel, '0')
  end
  return 1
end
