// The name of every key and channel. Those that begin with "redisson" are shared with Java.

/** Redisson's way of putting a side key in the slot of `key`. */
function tag(key: string): string {
  return key.includes('{') ? key : `{${key}}`;
}

export const layout = {
  lockChannel: (key: string): string => `redisson_lock__channel:${tag(key)}`,
  token: (key: string): string => `redisson_lock_token:${tag(key)}`,
  fairQueue: (key: string): string => `redisson_lock_queue:${tag(key)}`,
  fairTimeouts: (key: string): string => `redisson_lock_timeout:${tag(key)}`,
  readWriteChannel: (key: string): string => `redisson_rwlock:${tag(key)}`,
  firstReadMarker: (key: string, owner: string): string => `${tag(key)}:${owner}:rwlock_timeout:1`,
  semaphoreChannel: (key: string): string => `redisson_sc:${tag(key)}`,
  expirablePermits: (key: string): string => `${tag(key)}:timeout`,
  latchChannel: (key: string): string => `redisson_countdownlatch__channel__{${key}}`,

  /** Both a key and a channel. */
  turn: (key: string): string => `latchwork_turn:${tag(key)}`,
  heartbeats: (key: string): string => `latchwork_heartbeats:${tag(key)}`,
  readWriteOrder: (key: string): string => `latchwork_order:${tag(key)}`,
  leasedPermits: (key: string): string => `latchwork_leases:${tag(key)}`,
  latchRound: (key: string): string => `latchwork_round:${tag(key)}`,
  lastRun: (key: string): string => `latchwork_run:${tag(key)}`,
  receipt: (key: string, request: string): string => `latchwork_receipt:${tag(key)}:${request}`,
};
