// What a client's record holds, and how others read it.
import { replyOf } from '../../redis/call.js';
import { sideKeyOnly, tagged } from '../../redis/keys.js';
import { TIME } from '../../redis/scripts/parts.js';
import { luaPart, Script } from '../../redis/scripts/script.js';
import type { Store } from '../../redis/store.js';
import { ownerTagOf } from '../../util/ids.js';
import record from './record.lua';

const script = new Script();
const PART = luaPart(record, TIME);
export const WRITE = script.operation('write', PART);
export const ERASE = script.operation('erase', PART);
export const INDEX = script.operation('index', PART);
export const UNINDEX = script.operation('unindex', PART);
const INDEXED = script.operation('indexed', PART);
const READ = script.operation('read', PART);
const OWNERS = script.operation('owners', PART);

/** A holder's wait for another lock. */
export interface Dependency {
  /** Unique, and larger for a wait that began later. */
  readonly id: string;
  readonly key: string;
  readonly name: string;
  /** Neither the wait nor the hold can end until the other lock is granted. */
  readonly endless: boolean;
}

/** Times are on the clock of the client that wrote the entry. */
export interface HoldEntry {
  readonly label?: string;
  readonly since: number;
  readonly waitsFor?: Dependency[];
}

export interface WaitsEntry {
  readonly host: string;
  readonly pid: number;
  readonly waiters: { readonly label?: string; readonly since: number }[];
}

export interface Reading<Entry> {
  readonly entry: Entry;
  /** The writer's clock, at the time of reading. */
  readonly time: number;
  /** Rises by one each time the writer has looked at its holds and waits afresh. */
  readonly update: number;
}

export const recordKey = (ownerTag: string): string => `latchwork_client:{${ownerTag}}`;
export const holdField = (owner: string): string => `hold:${owner}`;
export const waitsField = (key: string): string => `waits:${key}`;
export const indexKeys = (key: string): string[] => sideKeyOnly(key, `latchwork_waiters:${tagged(key)}`);

async function read<Entry>(
  store: Store,
  ownerTag: string,
  field: string,
): Promise<Reading<Entry> | undefined> {
  const call = store.transport.run<[number, number, string] | []>(
    READ,
    field,
    [recordKey(ownerTag)],
    [field],
  );
  const [time, update, text] = await replyOf(call);
  return text === undefined ? undefined : { entry: JSON.parse(text) as Entry, time: time!, update: update! };
}

/** `field` is as a lock's hash has it. Nothing is known of a young hold, or of one by Java or release 0.1. */
export async function readHold(store: Store, field: string): Promise<Reading<HoldEntry> | undefined> {
  const owner = field.replace(/:write$/, '');
  const ownerTag = ownerTagOf(owner);
  return ownerTag === undefined ? undefined : await read(store, ownerTag, holdField(owner));
}

export async function readWaits(store: Store, key: string): Promise<Reading<WaitsEntry>[]> {
  const ownerTags = await replyOf(store.transport.run<string[]>(INDEXED, key, indexKeys(key), []));
  const readings = await Promise.all(ownerTags.map((tag) => read<WaitsEntry>(store, tag, waitsField(key))));
  return readings.filter((reading) => reading !== undefined);
}

export function readOwners(store: Store, key: string): Promise<string[]> {
  return replyOf(store.transport.run<string[]>(OWNERS, key, [key], []));
}
