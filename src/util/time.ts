// Imported rather than global, so that an application's fake timers stop neither renewals nor deadlines.
import { performance } from 'node:perf_hooks';

export { clearInterval, clearTimeout, setImmediate, setInterval, setTimeout } from 'node:timers';
export { setTimeout as sleep } from 'node:timers/promises';

/** Milliseconds on this process's monotonic clock. */
export function now(): number {
  return performance.now();
}

/** A reading of `now()` as milliseconds since the epoch. */
export function epochTime(time: number): number {
  return performance.timeOrigin + time;
}
