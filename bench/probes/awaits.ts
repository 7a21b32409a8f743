// What the tracking of flows costs code that has nothing to do with locks.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Figures, median } from '../metrics.js';
import type { Bench } from './tools.js';

const AWAITS = 200_000;
const SAMPLES = 15;

async function nanosPerAwait(): Promise<number> {
  const samples: number[] = [];
  while (samples.length < SAMPLES) {
    const start = performance.now();
    for (let index = 0; index < AWAITS; index++) await index;
    samples.push(((performance.now() - start) * 1e6) / AWAITS);
  }
  return median(samples);
}

export async function probeAwaits({ client }: Bench): Promise<Figures> {
  await client.getLock('other').isLocked();
  const before = await nanosPerAwait();
  const hold = await client.detach(async () => client.getLock('other').lock());
  const held = await nanosPerAwait();
  await hold.unlock();
  await sleep(200);
  return { awaitHeld: held - before, awaitAfter: (await nanosPerAwait()) - before };
}
