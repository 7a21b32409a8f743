// The shared objects of a chaos run.
export const NAMES = {
  locks: ['lock:a', 'lock:b', 'lock:c'],
  fair: 'fair',
  fenced: 'fenced',
  readWrite: 'read-write',
  red: 'red',
  job: 'job',
  /** A semaphore whose permits are leased by `withPermit`. */
  leased: 'leased',
  expirable: 'expirable',
  /** A semaphore whose unowned count is moved by `acquire` and `release`. */
  counted: 'counted',
  /** A latch that is counted down all along and never opens. */
  tally: 'tally',
  /** A latch that every worker awaits, and that opens at the end. */
  gate: 'gate',
};

export const ALL_NAMES = Object.values(NAMES).flat();
export const PERMITS = 2;
/** Enough for `counted` and `tally` never to run out. */
export const PLENTY = 1_000_000;
