// Code that runs under a hold.
import { checkCanTrack, holdFinders } from '../ownership/index.js';
import { noop } from '../util/noop.js';
import { type Hold, HoldState } from './hold.js';

/** The innermost hold of the calling flow, or undefined. It is how a decorated method reaches its `signal`. */
export function currentHold(): Hold | undefined {
  checkCanTrack('currentHold()');
  let innermost: HoldState | undefined;
  for (const find of holdFinders) {
    const hold = find() as HoldState | undefined;
    if (hold && (!innermost || hold.acquiredAt > innermost.acquiredAt)) innermost = hold;
  }
  return innermost?.handle;
}

/** Runs `fn` and always releases. `fn`'s own error comes before the news of a loss. */
export async function whileHolding<T>(
  acquisition: HoldState | Promise<HoldState>,
  fn: (hold: HoldState) => T,
): Promise<Awaited<T>> {
  const hold = acquisition instanceof HoldState ? acquisition : await acquisition;
  let result: Awaited<T>;
  try {
    result = await fn(hold);
  } catch (error) {
    await hold.release().catch(noop);
    throw error;
  }
  await hold.release();
  // `fn` may have released a lost hold itself, and swallowed the error.
  if (hold.error) throw hold.error;
  return result;
}
