// What each library supplies to a worker.
import type { Call, Job } from '../protocol.js';

export type Body = () => Promise<unknown> | undefined;
/** Takes `name`, awaits `body` and gives `name` back. */
export type Cycle = (name: string, body: Body, permits: number) => Promise<unknown>;

export interface Client {
  cycles: Partial<Record<Call, Cycle>>;
  /** What must be done to a name before the clock starts. */
  setUp?: Partial<Record<Call, (name: string, permits: number) => Promise<unknown>>>;
}

export type Connect = (job: Pick<Job, 'endpoint' | 'concurrent'>) => Client;

/** Peers get the lease that Latchwork and Redisson have by default. */
export const LEASE = 30_000;
/** How often peers that poll try again: redis-semaphore's default, and 20 times as often as the others'. */
export const POLL_INTERVAL = 10;

export function members(name: string): string[] {
  return [`${name}:a`, `${name}:b`, `${name}:c`];
}

/** The cycle of an object with an `acquire` and a `release`. */
export function acquireAndRelease(
  create: (name: string, permits: number) => { acquire(): Promise<unknown>; release(): Promise<unknown> },
): Cycle {
  return async (name, body, permits) => {
    const object = create(name, permits);
    await object.acquire();
    await body();
    await object.release();
  };
}

/** The cycle of an object with a `lock` and an `unlock`. */
export function lockAndUnlock(
  create: (name: string) => { lock(): Promise<unknown>; unlock(): Promise<unknown> },
): Cycle {
  return async (name, body) => {
    const lock = create(name);
    await lock.lock();
    await body();
    await lock.unlock();
  };
}
