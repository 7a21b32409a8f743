// Many flows of one client that wait for locks which another client holds.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Figures } from '../metrics.js';
import { type Bench, inWaves, liveHeap, scriptCallsDuring } from './tools.js';

/** Longer than the safety timer, so that its retry is counted. */
const IDLE_SECONDS = 6;
const WARM_UP_SHARE = 0.05;

/** Resolves once the first attempts and subscriptions are over. */
async function quiet({ redis }: Bench): Promise<void> {
  const deadline = performance.now() + 3000;
  while ((await scriptCallsDuring(redis, () => sleep(100))) > 0 && performance.now() < deadline);
}

async function cpuMicros(work: () => Promise<unknown>): Promise<number> {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return user + system;
}

export async function probeIdleWaiters(bench: Bench, waiters: number): Promise<Figures> {
  const hold = await bench.rival.getLock('idle').lock();
  const waits = Array.from({ length: waiters }, () => bench.client.getLock('idle').withLock(() => {}));
  await quiet(bench);
  const calls = await scriptCallsDuring(bench.redis, () => sleep(IDLE_SECONDS * 1000));
  await Promise.all([hold.unlock(), ...waits]);
  return { scriptsPerSecond: calls / IDLE_SECONDS };
}

export async function probeWaiters(bench: Bench, waiters: number, names: number): Promise<Figures> {
  await queueCancelAndServe(bench, waiters * WARM_UP_SHARE, Math.ceil(names * WARM_UP_SHARE));
  return queueCancelAndServe(bench, waiters, names);
}

async function queueCancelAndServe(bench: Bench, waiters: number, names: number): Promise<Figures> {
  const holds = await inWaves(names, (index) => bench.rival.getLock(`queue:${index}`).lock());
  const controllers = Array.from({ length: waiters }, () => new AbortController());
  const signals = controllers.map((controller) => controller.signal);
  const reason = new Error('cancelled');
  const allowCancellation = (error: unknown): void => {
    if (error !== reason) throw error;
  };

  let waits: Promise<unknown>[] = [];
  const heapBefore = liveHeap();
  const enqueueing = await cpuMicros(() => {
    waits = signals.map((signal, index) =>
      bench.client
        .getLock(`queue:${index % names}`)
        .withLock({ signal }, () => {})
        .catch(allowCancellation),
    );
    return quiet(bench);
  });
  const heapEach = (liveHeap() - heapBefore) / waiters;

  // The middle half of each queue: a list that is searched or shifted is slowest there.
  const middle = [waiters / 4, (waiters * 3) / 4];
  const cancelling = await cpuMicros(() => {
    for (const controller of controllers.slice(...middle)) controller.abort(reason);
    return Promise.all(waits.slice(...middle));
  });
  const serving = await cpuMicros(() => Promise.all([...holds.map((hold) => hold.unlock()), ...waits]));
  return {
    heapEach,
    enqueueCpu: enqueueing / waiters,
    cancelCpu: cancelling / (waiters / 2),
    grantCpu: serving / (waiters / 2),
  };
}
