-- One server's vote. Each server would form its own line, and they would disagree and split the vote. So a
-- waiting client reserves the name instead, with the same id on every server.
function ops.vote(key, owner, lease, turn, intent, rank)
  if mayExist(key, key, turn) then
    local ttl = exclusiveTtl(key, true)
    if ttl and retake(key, owner, lease) then
      return 1
    end
    local waits = intent == 'wait' or intent == 'rewait'
    -- The head start is for waiters that make no reservations.
    local busyFor = ttl or waits and whoseTurn(turn) == 'java' and call('pttl', turn) or reservedForOther(turn, intent, rank)
    if busyFor then
      if waits then
        reserve(turn, string.match(rank, '%d+'), 'red', RESERVATION_TTL)
      end
      return -(busyFor + 1)
    end
  end
  take(key, owner, lease)
  return 1
end
