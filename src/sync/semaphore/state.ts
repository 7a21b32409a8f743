// A semaphore of either kind, as an onlooker sees it.
import { replyOf } from '../../redis/call.js';
import type { Store } from '../../redis/store.js';
import { parseOwner } from '../../util/ids.js';
import { expirableLeasesKey, leasesKey, recordKey } from './keys.js';
import { STATE } from './operations.js';

export interface SemaphoreState {
  ttl: number;
  available: number;
  permits: number | null;
  holders: { id: string; host: string | null; pid: number | null; holdCount: number }[];
}

type StateReply = [] | [ttl: number, available: number, holders: [string, number][], permits?: number];

export async function readSemaphore(store: Store, name: string): Promise<SemaphoreState | null> {
  const key = store.keyPrefix + name;
  const keys = [key, leasesKey(key), recordKey(key), expirableLeasesKey(key)];
  const reply = await replyOf(store.transport.run<StateReply>(STATE, name, keys, []));
  if (reply.length === 0) return null;
  const [ttl, available, leases, permits = null] = reply;
  const holders = leases.map(([id, holdCount]) => ({ ...parseOwner(id), id, holdCount }));
  return { ttl, available, permits, holders };
}
