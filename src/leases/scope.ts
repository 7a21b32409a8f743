// Code that runs under a hold.
import { currentFlow } from '../ownership/flow.js';
import { noop } from '../util/noop.js';
import type { Hold, HoldState } from './hold.js';

/** The innermost hold of the calling flow, or undefined. It is how a decorated method reaches its `signal`. */
export function currentHold(): Hold | undefined {
  for (let frame = currentFlow(); frame; frame = frame.parent) {
    const hold = frame.claim.hold as HoldState | undefined;
    if (hold && !hold.over) return hold.handle;
  }
  return undefined;
}

/** Runs `fn` and always releases. `fn`'s own error comes before the news of a loss. */
export async function whileHolding<T>(hold: HoldState, fn: () => T): Promise<Awaited<T>> {
  let result: Awaited<T>;
  try {
    result = await fn();
  } catch (error) {
    await hold.release().catch(noop);
    throw error;
  }
  await hold.release();
  // `fn` may have released a lost hold itself, and swallowed the error.
  if (hold.error) throw hold.error;
  return result;
}
