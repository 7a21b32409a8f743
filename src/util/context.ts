// The application's AsyncLocalStorage contexts. One caller's work sets off another's (a release grants the next
// waiter, and one tick's calls share a batch), so a context that was merely inherited is often the wrong one.
import { AsyncResource } from 'node:async_hooks';

export type Context = Pick<AsyncResource, 'runInAsyncScope'>;

export function captureContext(): Context {
  return new AsyncResource('Latchwork');
}

/** The context in which the library was loaded, which belongs to no caller. */
export const BACKGROUND = captureContext();

/** `fn`, made to run in `BACKGROUND`, as does all that it starts. */
export function inBackground<Args extends unknown[], Result>(
  fn: (...args: Args) => Result,
): (...args: Args) => Result {
  return (...args) => BACKGROUND.runInAsyncScope(fn, undefined, ...args);
}
