// Adds what the clients' records say to what a lock's own keys do.
import type { Store } from '../../redis/store.js';
import type { Holder, Inspection, WaitingCall } from '../rlock.js';
import { readHold, readWaits } from './record.js';
import { RingSearch } from './rings.js';

/** Longest wait first. */
async function waitersFor(store: Store, key: string): Promise<WaitingCall[]> {
  const waiters = (await readWaits(store, key)).flatMap(({ entry: { host, pid, waiters }, time }) =>
    waiters.map(({ label = null, since }) => ({ host, pid, label, waitingFor: time - since })),
  );
  return waiters.sort((a, b) => b.waitingFor - a.waitingFor);
}

export async function describeHolder(store: Store, holder: Holder): Promise<Holder> {
  const reading = await readHold(store, holder.id);
  if (!reading) return holder;
  const { label = null, since, waitsFor = [] } = reading.entry;
  return {
    ...holder,
    label,
    heldFor: reading.time - since,
    waitsFor: [...new Set(waitsFor.map(({ name }) => name))],
  };
}

export async function withDetails<Found extends Pick<Inspection, 'holders' | 'waiters'>>(
  store: Store,
  key: string,
  inspection: Found,
): Promise<Found> {
  const [holders, waiters] = await Promise.all([
    Promise.all(inspection.holders.map((holder) => describeHolder(store, holder))),
    waitersFor(store, key),
  ]);
  const waits = holders.some(({ waitsFor }) => waitsFor?.length);
  const ring =
    waits &&
    (await new RingSearch(store).find(
      key,
      () => true,
      (each) => each.key === key,
    ));
  return {
    ...inspection,
    holders,
    waiters,
    ...(ring && { ring: ring.map(({ dependency }) => dependency.name) }),
  };
}
