// A long run on fresh names, in which nothing may pile up.
import type { Figures } from '../metrics.js';
import { type Bench, liveHeap } from './tools.js';

export async function probeSoak({ client, redis }: Bench, cycles: number, flows: number): Promise<Figures> {
  // Both samples are taken inside a living flow, so that whatever it has gathered still counts.
  const samples: { heap: number; keys: number }[] = [];
  const start = performance.now();
  let started = 0;

  async function flow(): Promise<void> {
    while (started < cycles) {
      const cycle = ++started;
      const lock = client.getLock(`soak:${cycle}`);
      await lock.lock();
      if (cycle === cycles / 5 || cycle === cycles)
        samples.push({ heap: liveHeap(), keys: await redis.dbsize() });
      await lock.unlock();
    }
  }

  await Promise.all(Array.from({ length: flows }, flow));
  const [early, last] = [samples[0]!, samples[1]!];
  return {
    rate: cycles / ((performance.now() - start) / 1000),
    heapGrowth: (last.heap - early.heap) / 1024,
    keyGrowth: last.keys - early.keys,
  };
}
