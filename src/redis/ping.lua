-- It writes, as a grant does, so that a full server refuses it and WAIT has something to confirm.
function ops.ping(key)
  call('set', key, '1', 'px', '1000')
  return 1
end
