import type { Redis } from 'ioredis';
import { readUsage } from '../redis.js';
import type { Latchwork } from './clients.js';

export interface Bench {
  client: Latchwork;
  /** Holds what `client` waits for. */
  rival: Latchwork;
  redis: Redis;
}

export function liveHeap(): number {
  gc!();
  return process.memoryUsage().heapUsed;
}

export async function scriptCallsDuring(redis: Redis, work: () => Promise<unknown>): Promise<number> {
  const before = await readUsage([redis]);
  await work();
  return (await readUsage([redis])).scripts - before.scripts;
}

/** Calls `task` with 0 to `count - 1`, a thousand at a time. */
export async function inWaves<T>(count: number, task: (index: number) => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  while (results.length < count) {
    const length = Math.min(1000, count - results.length);
    results.push(...(await Promise.all(Array.from({ length }, (_, index) => task(results.length + index)))));
  }
  return results;
}
