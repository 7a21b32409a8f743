// Looking at and freeing locks of any kind.
import { replyOf } from '../../redis/call.js';
import { PUBLISH, RECEIPTS, STEPS } from '../../redis/scripts/parts.js';
import { luaPart, Script } from '../../redis/scripts/script.js';
import type { Store } from '../../redis/store.js';
import { parseOwner } from '../../util/ids.js';
import type { Services } from '../../waiting/services.js';
import { withDetails } from '../activity/details.js';
import type { Holder, Inspection, Owner } from '../rlock.js';
import admin from './admin.lua';
import {
  fairQueue,
  firstReadMarker,
  lockChannel,
  lockId,
  readWriteChannel,
  type Side,
  tokenCounter,
} from './keys.js';
import { HASH, READERS } from './parts.js';

const script = new Script();
const PART = luaPart(admin, RECEIPTS, PUBLISH, STEPS, HASH, READERS);
const INSPECT = script.operation('inspect', PART);
const FORCE_UNLOCK = script.operation('forceUnlock', PART);

/** The holder's id that admin.lua gives for a string with a TTL. */
export const ANOTHER_LIBRARY = 'another library';

const SIDES: Side[] = ['exclusive', 'read', 'write'];

export type LockServices = Pick<Services, 'store' | 'grants'>;

type InspectReply =
  | [cursor: string]
  | [cursor: string, kind: Inspection['kind'], ttl: number, holders: [string, string][], queue: string[]];

function keysOf(key: string): string[] {
  return [key, firstReadMarker(key, ''), fairQueue(key), tokenCounter(key)];
}

function ownerOf(id: string): Owner {
  return { ...parseOwner(id.replace(/:write$/, '')), id };
}

export async function inspectLock(
  store: Store,
  name: string,
  side: Side | 'any',
): Promise<Inspection | null> {
  const keys = keysOf(store.keyPrefix + name);
  // A page may repeat a holder of an earlier one.
  const holders = new Map<string, Holder>();
  let found: Omit<Inspection, 'holders' | 'waiters'> | undefined;
  let cursor = '0';
  do {
    const page = await replyOf(store.transport.run<InspectReply>(INSPECT, name, keys, [side, cursor]));
    cursor = page[0];
    if (page.length === 1) continue;
    const [, kind, ttl, fields, queue] = page;
    // It has changed hands between two pages.
    if (found && found.kind !== kind) holders.clear();
    found = { kind, ttl: Math.max(ttl, found?.kind === kind ? found.ttl : 0), queue: queue.map(ownerOf) };
    for (const [id, count] of fields) holders.set(id, { ...ownerOf(id), holdCount: Number(count) });
  } while (cursor !== '0');
  return found
    ? { kind: found.kind, holders: [...holders.values()], ttl: found.ttl, queue: found.queue, waiters: [] }
    : null;
}

export async function describeLock(
  store: Store,
  name: string,
  side: Side | 'any',
): Promise<Inspection | null> {
  const inspection = await inspectLock(store, name, side);
  return inspection && (await withDetails(store, store.keyPrefix + name, inspection));
}

export async function forceUnlock(
  { store, grants }: LockServices,
  name: string,
  side: Side | 'any',
): Promise<boolean> {
  const key = store.keyPrefix + name;
  const args = [side, lockChannel(key), readWriteChannel(key)];
  const freed = await store.receipts.change(FORCE_UNLOCK, name, keysOf(key), args);
  await Promise.all(SIDES.map((each) => grants.check(store.ids.local + lockId(each, name))));
  return freed === 1;
}

/** One picture of a lock that has several members, of which at least `needed` must be held. */
export function combineInspections(members: (Inspection | null)[], needed: number): Inspection | null {
  const held = members.filter((member) => member !== null).sort((a, b) => b.ttl - a.ttl);
  if (held.length < needed) return null;
  const holders = new Map(held.flatMap((member) => member.holders).map((holder) => [holder.id, holder]));
  // Each server of a RedLock lists the same waiters.
  const waiters = (needed > 1 ? held.slice(0, 1) : held).flatMap((member) => member.waiters);
  const ring = held.find((member) => member.ring)?.ring;
  const { ttl } = held[needed - 1]!;
  return {
    kind: held[0]!.kind,
    holders: [...holders.values()],
    ttl,
    queue: [],
    waiters,
    ...(ring && { ring }),
  };
}
