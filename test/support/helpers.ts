import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

export const uniqueName = (label = 'name'): string => `${label}-${randomUUID().slice(0, 13)}`;

/** Polls until `condition` gives something truthy, and returns that. */
export async function until<T>(condition: () => T | Promise<T>, timeout = 10_000): Promise<NonNullable<T>> {
  const failure = new Error(`Still false after ${timeout} ms: ${condition.toString()}`);
  const deadline = performance.now() + timeout;
  for (;;) {
    const result = await condition();
    if (result) return result;
    if (performance.now() > deadline) throw failure;
    await sleep(15);
  }
}

/** `Promise.withResolvers`, which Node 20 lacks. */
export function deferred<T = void>() {
  let resolve!: (value: T | PromiseLike<T>) => void;
  let reject!: (reason: unknown) => void;
  const promise = new Promise<T>((...settlers) => ([resolve, reject] = settlers));
  return { promise, resolve, reject };
}

const PENDING = Symbol('pending');

function raceWithTimer<T>(promise: Promise<T>, ms: number): Promise<T | typeof PENDING> {
  const timeout = deferred<typeof PENDING>();
  const timer = setTimeout(timeout.resolve, ms, PENDING);
  return Promise.race([promise, timeout.promise]).finally(() => clearTimeout(timer));
}

/** Whether `promise` is still pending after `ms`. A rejection passes through. */
export async function staysPending(promise: Promise<unknown>, ms = 150): Promise<boolean> {
  return (await raceWithTimer(promise, ms)) === PENDING;
}

/** The promise's outcome, or an error if it takes longer than `ms`. */
export async function within<T>(ms: number, promise: Promise<T>): Promise<T> {
  const failure = new Error(`Still pending after ${ms} ms`);
  const result = await raceWithTimer(promise, ms);
  if (result === PENDING) throw failure;
  return result;
}

/** Resolves with the signal's reason once it has aborted. */
export function aborted(signal: AbortSignal): Promise<unknown> {
  if (signal.aborted) return Promise.resolve(signal.reason);
  return new Promise((resolve) => signal.addEventListener('abort', () => resolve(signal.reason)));
}

/** Runs `fn` from the event loop, where it is nobody's flow. */
export function inNewFlow<T>(fn: () => T | Promise<T>): Promise<T> {
  return new Promise((resolve) => setImmediate(() => resolve((async () => fn())())));
}

/** Runs `count` calls of `fn` at once. */
export function times<T>(count: number, fn: (index: number) => Promise<T>): Promise<T[]> {
  return Promise.all(Array.from({ length: count }, (_, index) => fn(index)));
}

/** A critical section that counts its visits and the most callers that were inside at once. */
export function criticalSection() {
  let inside = 0;
  const section = {
    peak: 0,
    visits: 0,
    async visit(ms = 2): Promise<void> {
      section.peak = Math.max(section.peak, ++inside);
      await sleep(ms);
      inside--;
      section.visits++;
    },
  };
  return section;
}
