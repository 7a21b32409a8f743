import type { Engine } from '../core/engine.js';
import { layout } from '../core/layout.js';
import { KeyConflictError } from '../errors.js';
import { replyOf } from '../redis/call.js';
import receipts from '../redis/scripts/receipts.lua';
import { Script } from '../redis/scripts/script.js';
import { fieldsOf } from '../redis/replies.js';
import { parseOwner } from '../util/ids.js';
import admin from './admin.lua';
import { lockId, type Side } from './hash-primitive.js';
import hash from './hash.lua';
import readers from './readers.lua';
import type { Inspection, Owner } from './rlock.js';

const script = new Script(receipts, hash, readers, admin);
const INSPECT = script.operation('inspect');
const FORCE_UNLOCK = script.operation('forceUnlock');
const SCAN = script.operation('scan');

const SIDES: Side[] = ['exclusive', 'read', 'write'];

type InspectReply = [] | [kind: Inspection['kind'], ttl: number, holders: string[], queue: string[]];

/** A held lock that `client.list` found. */
export interface ListedLock extends Inspection {
  /** The name, without `keyPrefix`. */
  name: string;
}

function keysOf(key: string): string[] {
  return [key, layout.firstReadMarker(key, ''), layout.fairQueue(key), layout.token(key)];
}

function ownerOf(id: string): Owner {
  return { ...parseOwner(id.replace(/:write$/, '')), id };
}

/** @internal */
export async function inspectLock(
  engine: Engine,
  name: string,
  side: Side | 'any',
): Promise<Inspection | null> {
  const keys = keysOf(engine.keyPrefix + name);
  const reply = await replyOf(engine.transport.run<InspectReply>(INSPECT, name, keys, [side]));
  if (reply.length === 0) return null;
  const [kind, ttl, fields, queue] = reply;
  const holders = [...fieldsOf(fields)].map(([id, count]) => ({ ...ownerOf(id), holdCount: Number(count) }));
  return { kind, holders, ttl, queue: queue.map(ownerOf) };
}

/** @internal */
export async function forceUnlock(engine: Engine, name: string, side: Side | 'any'): Promise<boolean> {
  const key = engine.keyPrefix + name;
  const args = [side, layout.lockChannel(key), layout.readWriteChannel(key)];
  const freed = await engine.receipts.change(FORCE_UNLOCK, name, keysOf(key), args);
  await Promise.all(SIDES.map((each) => engine.checkGrants(lockId(each, name))));
  return freed === 1;
}

/** @internal */
export async function* listLocks(engine: Engine, pattern: string): AsyncGenerator<ListedLock> {
  const { transport, keyPrefix } = engine;
  const match = keyPrefix.replace(/[\\*?[\]]/g, '\\$&') + pattern;
  const scan = (tag: string, cursor: string): Promise<[string, string[]]> =>
    replyOf(transport.run<[string, string[]]>(SCAN, pattern, [keyPrefix + tag], [cursor, match]));
  // The primaries are known only after a first call.
  if (transport.primaryTags().length === 0) await scan('{0}', '0');
  const seen = new Set<string>();
  for (const tag of transport.primaryTags()) {
    let cursor = '0';
    do {
      const [next, keys] = await scan(tag, cursor);
      cursor = next;
      const names = keys.map((key) => key.slice(keyPrefix.length)).filter((name) => !seen.has(name));
      const found = await Promise.all([...new Set(names)].map((name) => describe(engine, name)));
      for (const lock of found) {
        if (!lock) continue;
        seen.add(lock.name);
        yield lock;
      }
    } while (cursor !== '0');
  }
}

async function describe(engine: Engine, name: string): Promise<ListedLock | null> {
  try {
    const inspection = await inspectLock(engine, name, 'any');
    return inspection && { name, ...inspection };
  } catch (error) {
    if (error instanceof KeyConflictError) return null;
    throw error;
  }
}

/**
 * One picture of a lock that has several members, of which at least `needed` must be held.
 * @internal
 */
export function combineInspections(members: (Inspection | null)[], needed: number): Inspection | null {
  const held = members.filter((member) => member !== null).sort((a, b) => b.ttl - a.ttl);
  if (held.length < needed) return null;
  const holders = new Map(held.flatMap((member) => member.holders).map((holder) => [holder.id, holder]));
  return { kind: held[0]!.kind, holders: [...holders.values()], ttl: held[needed - 1]!.ttl, queue: [] };
}
