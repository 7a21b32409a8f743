import { tokenCounter } from '../../locks/hash/keys.js';
import { replyOf } from '../../redis/call.js';
import type { Store } from '../../redis/store.js';
import { labelKey, TERM } from './operations.js';

/** The present term, or null unless the lock `name` is held by an elected leader. */
export async function readTerm(
  store: Store,
  name: string,
): Promise<{ token: number; label?: string } | null> {
  const key = store.keyPrefix + name;
  const call = store.transport.run<[number?, string?]>(TERM, name, [key, tokenCounter(key)], [labelKey(key)]);
  const [token, label] = await replyOf(call);
  return token === undefined ? null : { token, label };
}
