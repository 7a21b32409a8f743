// A limiter, as an onlooker sees it.
import { replyOf } from '../../redis/call.js';
import type { Store } from '../../redis/store.js';
import { keysOf, STATE } from './operations.js';

type StateReply = [] | [ttl: number, rate: number, per: number, available: number];

export async function readLimiter(
  store: Store,
  name: string,
): Promise<{ ttl: number; rate: number; per: number; available: number } | null> {
  const reply = await replyOf(
    store.transport.run<StateReply>(STATE, name, keysOf(store.keyPrefix + name), []),
  );
  if (reply.length === 0) return null;
  const [ttl, rate, per, available] = reply;
  return { ttl, rate, per, available };
}
