// The shared objects of a chaos run.
export const NAMES = {
  locks: ['lock:a', 'lock:b', 'lock:c'],
  fair: 'fair',
  fenced: 'fenced',
  readWrite: 'read-write',
  red: 'red',
  job: 'job',
  election: 'election',
  /** One for each second of a minute, so that no run or leftover lease of another tick explains a skip. */
  ticks: Array.from({ length: 60 }, (_, second) => `tick:${second}`),
  /** Taken back to back during a rush, singly and by a MultiLock. */
  busy: ['busy:a', 'busy:b', 'busy:c', 'busy:d', 'busy:e'],
  busyRed: 'busy-red',
  /** Held all along on default settings, while others try for them. */
  kept: ['kept:lock', 'kept:fair', 'kept:fenced', 'kept:write'],
  /** For `singleFlight`. Each comes round again only after its value has expired. */
  flights: Array.from({ length: 30 }, (_, second) => `flight:${second}`),
  /** A fenced lock that is passed on with tickets. */
  transferred: 'transferred',
  /** A semaphore whose permits are leased by `withPermit`. */
  leased: 'leased',
  expirable: 'expirable',
  /** A semaphore whose unowned count is moved by `acquire` and `release`. */
  counted: 'counted',
  limiter: 'limiter',
  /** A semaphore that expires whenever nobody holds it. */
  idle: 'idle',
  /** A latch that is counted down all along and never opens. */
  tally: 'tally',
  /** A latch that every worker awaits, and that opens at the end. */
  gate: 'gate',
};

export const ALL_NAMES = Object.values(NAMES).flat();
/** Faults aim at the shards of these. */
export const TARGET_NAMES = ALL_NAMES.filter(
  (name) => ![...NAMES.ticks, ...NAMES.flights, ...NAMES.busy].includes(name),
);
/** A flow sleeps at least this long between two calls. */
export const SHORTEST_REST = 50;
/** How long a shared value is kept: longer than a failover takes. */
export const KEEP_FOR = 20_000;
/** Less than the workers ask for. */
export const RATE_LIMIT = { rate: 10, per: 2000 };
/** Begins the name of a latch that serves one round. */
export const ROUND_PREFIX = 'round:';
export const PERMITS = 2;
/** Enough for `counted` and `tally` never to run out. */
export const PLENTY = 1_000_000;
