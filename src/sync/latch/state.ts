// A closed latch, as an onlooker sees it.
import { replyOf } from '../../redis/call.js';
import type { Store } from '../../redis/store.js';
import { describeBreakage } from './opening.js';
import { keysOf, STATE } from './operations.js';

type StateReply = [] | [ttl: number, count: number, breakage: string, timeLeft?: number];

export async function readLatch(
  store: Store,
  name: string,
): Promise<{ ttl: number; count: number; broken: string | null } | null> {
  const reply = await replyOf(
    store.transport.run<StateReply>(STATE, name, keysOf(store.keyPrefix + name), []),
  );
  if (reply.length === 0) return null;
  const [ttl, count, breakage, timeLeft = ttl] = reply;
  return { ttl: timeLeft, count, broken: breakage ? describeBreakage(breakage) : null };
}
