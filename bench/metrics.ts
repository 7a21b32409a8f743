// Every figure that the benchmark records.

export const METRICS = {
  rate: 'cycles/s',
  median: 'median wait, ms',
  p99: 'p99 wait, ms',
  longest: 'longest wait, ms',
  scripts: 'script calls a cycle',
  redisCpu: 'Redis CPU a cycle, µs',
  leastShare: 'least served client, of the mean',
  stalled: 'stalled flows',
  scriptsPerSecond: 'script calls a second',
  scriptsPerRound: 'script calls a renewal round',
  timers: 'timers',
  lost: 'holds lost or not renewed',
  heapEach: 'heap each, bytes',
  loopBlocked: 'longest event loop delay, ms',
  redisBlocked: 'longest Redis command, ms',
  enqueueCpu: 'CPU to start a wait, µs',
  cancelCpu: 'CPU to cancel a wait, µs',
  grantCpu: 'CPU to serve a wait, µs',
  reentryCpu: 'CPU for a re-entry, µs',
  heapGrowth: 'heap growth, KB',
  keyGrowth: 'growth in keys',
  awaitHeld: 'added to an `await` while a lock is held, ns',
  awaitAfter: 'added to an `await` after the release, ns',
} as const;

export type Metric = keyof typeof METRICS;
export type Figures = Partial<Record<Metric, number>>;

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
}

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
