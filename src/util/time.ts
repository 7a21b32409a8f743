// The library's only source of time. The functions are taken as it loads, so that an application's fake timers stop
// neither renewals nor deadlines. Timers and ticks serve many callers, so they start in no caller's context.
import { performance } from 'node:perf_hooks';
import process from 'node:process';
import timers from 'node:timers';
import { inBackground } from './context.js';

type Schedule<Handle, Timing extends unknown[] = []> = <Args extends unknown[]>(
  callback: (...args: Args) => void,
  ...rest: [...Timing, ...Args]
) => Handle;
type StartTimer = Schedule<NodeJS.Timeout, [delay: number]>;

/** Jest, Vitest and sinon keep each function that they have replaced on their fake clock. */
function real<Owner, Name extends keyof Owner & string>(owner: Owner, name: Name): Owner[Name] {
  const { clock } = owner[name] as { clock?: Record<string, Owner[Name]> };
  return clock?.[`_${name}`] ?? owner[name];
}

export const setTimeout = inBackground(real(timers, 'setTimeout')) as StartTimer;
export const setInterval = inBackground(real(timers, 'setInterval')) as StartTimer;
export const setImmediate = inBackground(real(timers, 'setImmediate')) as Schedule<NodeJS.Immediate>;
export const nextTick = inBackground(real(process, 'nextTick')) as Schedule<void>;
export const clearTimeout = real(timers, 'clearTimeout');
export const clearInterval = real(timers, 'clearInterval');
export const queueMicrotask = real(globalThis, 'queueMicrotask');

export function sleep(delay: number, { ref = true } = {}): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, delay);
    if (!ref) timer.unref();
  });
}

// sinon puts its fake on the object itself. Only Bun keeps the real one there.
const inherited = Object.getPrototypeOf(performance) as { now?: () => number };

/** Milliseconds on this process's monotonic clock. */
export const now: () => number = inherited.now?.bind(performance) ?? performance.now.bind(performance);

/** A reading of `now()` as milliseconds since the epoch. */
export function epochTime(time: number): number {
  return performance.timeOrigin + time;
}

let tickUsers = 0;
let restoreFakeTick: (() => void) | undefined;

/**
 * Neither ioredis nor Node's sockets can connect while `process.nextTick` is fake, so the real one stands in until
 * `connect` has settled. Without fake timers this changes nothing.
 */
export async function withRealTicks(connect: () => Promise<void>): Promise<void> {
  const [fake, original] = [Reflect.get(process, 'nextTick'), real(process, 'nextTick')];
  if (fake !== original) {
    const standIn = (process.nextTick = original.bind(process));
    restoreFakeTick = () => {
      // The application may have removed or replaced its fake meanwhile.
      if (process.nextTick === standIn) process.nextTick = fake;
    };
  }
  tickUsers++;
  try {
    await connect();
  } finally {
    if (--tickUsers === 0) restoreFakeTick?.();
  }
}
