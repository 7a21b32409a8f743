// Many locks held through one round of the watchdog.
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { queryObjects } from 'node:v8';
import type { Figures } from '../metrics.js';
import { LEASE } from '../worker/library.js';
import { type Bench, inWaves, liveHeap, scriptCallsDuring } from './tools.js';

/** One renewal interval, and time for the round to end. */
const WINDOW = LEASE / 3 + 1500;
/** The timers that follow a call have ended by then. */
const SETTLING = 1000;

/** Counted on the heap, because Node lists no timer that is unreferenced. */
function pendingTimers(): number {
  const sample = setTimeout(() => {});
  clearTimeout(sample);
  const timers = queryObjects(sample.constructor, { format: 'summary' });
  return timers.filter((summary) => summary.includes('_destroyed: false')).length;
}

export async function probeHeld({ client, redis }: Bench, locks: number): Promise<Figures> {
  await client.getLock('connect').withLock(() => {});
  await sleep(SETTLING);
  const idleTimers = pendingTimers();
  const idleHeap = liveHeap();
  const holds = await inWaves(locks, (index) => client.getLock(`held:${index}`).lock());
  const heapEach = (liveHeap() - idleHeap) / locks;

  await redis.config('SET', 'slowlog-log-slower-than', 100);
  await redis.config('SET', 'slowlog-max-len', 100_000);
  await redis.slowlog('RESET');
  const loopDelay = monitorEventLoopDelay({ resolution: 1 });
  loopDelay.enable();
  const scriptsPerRound = await scriptCallsDuring(redis, () => sleep(WINDOW));
  loopDelay.disable();
  const slowCommands = (await redis.slowlog('GET', 100_000)) as [id: number, at: number, micros: number][];

  const leases = await inWaves(locks, (index) => redis.pttl(`held:${index}`));
  return {
    scriptsPerRound,
    heapEach,
    loopBlocked: loopDelay.max / 1e6,
    redisBlocked: slowCommands.reduce((longest, [, , micros]) => Math.max(longest, micros), 0) / 1000,
    timers: pendingTimers() - idleTimers,
    lost: holds.filter((hold, index) => hold.signal.aborted || leases[index]! <= LEASE - WINDOW).length,
  };
}
