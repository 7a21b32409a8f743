// Finds out what kind of object a name is, by asking each kind in turn.
import { KeyConflictError } from '../errors.js';
import { withDetails } from '../locks/activity/details.js';
import { ANOTHER_LIBRARY, describeLock } from '../locks/hash/admin.js';
import { readTerm } from '../patterns/election/term.js';
import { readRun } from '../patterns/run-once/record.js';
import type { Store } from '../redis/store.js';
import { readLatch } from '../sync/latch/state.js';
import { readLimiter } from '../sync/rate-limiter/state.js';
import { readSemaphore } from '../sync/semaphore/state.js';
import type { Description } from './description.js';

/** Gives null, or rejects with `KeyConflictError`, unless the name is an object of its kind. */
export type Describer = (store: Store, name: string) => Promise<Description | null>;

async function lockOrElection(store: Store, name: string): Promise<Description | null> {
  const lock = await describeLock(store, name, 'any');
  if (!lock) return null;
  // Any string with a TTL looks like that, and only a caller with a lock object has said that it is a lock.
  if (lock.holders[0]!.id === ANOTHER_LIBRARY) throw new KeyConflictError(name);
  const [term, run] = await Promise.all([
    lock.kind === 'fenced' && readTerm(store, name),
    readRun(store, name),
  ]);
  if (!term) return run ? { ...lock, lastRun: run.lastRun } : lock;
  const holders = lock.holders.map((holder) => ({ ...holder, label: term.label ?? holder.label }));
  return { ...lock, kind: 'leader', token: term.token, holders };
}

function describerOf<const Kind extends string, State>(
  kind: Kind,
  read: (store: Store, name: string) => Promise<State | null>,
) {
  return async (store: Store, name: string) => {
    const state = await read(store, name);
    if (!state) return null;
    const description = { kind, holders: [], queue: [], waiters: [], ...state };
    return await withDetails(store, store.keyPrefix + name, description);
  };
}

/** For objects whose own key is a hash. */
export const HASHES: Describer[] = [lockOrElection, describerOf('limiter', readLimiter)];

/** For objects that only a side key tells from the application's data, or from nothing at all. */
export const MARKED: Describer[] = [
  describerOf('latch', readLatch),
  describerOf('semaphore', readSemaphore),
  describerOf('once', readRun),
];

/** Gives null if there is nothing, and rejects with `KeyConflictError` if there is something else. */
export async function describe(
  store: Store,
  name: string,
  describers = [...HASHES, ...MARKED],
): Promise<Description | null> {
  let conflict: KeyConflictError | undefined;
  for (const describer of describers) {
    try {
      const description = await describer(store, name);
      if (description) return description;
    } catch (error) {
      if (!(error instanceof KeyConflictError)) throw error;
      // A later conflict may only mean that a lock was taken just after we looked for one.
      if (describer === describers[0]) conflict = error;
    }
  }
  if (conflict) throw conflict;
  return null;
}
