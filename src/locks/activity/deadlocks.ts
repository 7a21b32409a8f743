import { DeadlockError, quote } from '../../errors.js';
import type { Warner } from '../../events.js';
import type { Store } from '../../redis/store.js';
import { noop } from '../../util/noop.js';
import type { Waiter } from '../../waiting/waiter.js';
import { dependenciesOn, waitIdOf } from './dependencies.js';
import type { Dependency } from './record.js';
import { describeRing, type Link, RingSearch } from './rings.js';

/** A ring that has been seen, but may have been put together from records of different moments. */
interface Suspicion {
  readonly ring: string;
  /** Each record's update number, read after the ring was first seen. */
  updates?: number[];
}

/**
 * Ends a ring of waits by rejecting its youngest. Every client searches only from its own waits, and only through
 * older ones, so they all pick the same one with no word between them.
 */
export class DeadlockDetector {
  private readonly suspicions = new WeakMap<Waiter, Suspicion>();
  private readonly warned = new WeakSet<Waiter>();
  private searching = false;

  constructor(private readonly warner: Warner) {}

  /** Takes the long waits of callers that hold something. */
  check(waiters: Waiter[]): void {
    if (this.searching || waiters.length === 0) return;
    this.searching = true;
    const searches = new Map<Store, RingSearch>();
    const searchOn = (store: Store): RingSearch =>
      searches.get(store) ?? searches.set(store, new RingSearch(store)).get(store)!;
    const checks = waiters.map((waiter) => this.checkOne(waiter, searchOn).catch(noop));
    void Promise.all(checks).then(() => (this.searching = false));
  }

  /** A caller that may not re-enter, and waits for the very lock that it holds, is a ring of one. */
  checkOwnLock(waiter: Waiter): void {
    const { id, name } = waiter.target;
    const own = waiter.queue && dependenciesOn(waiter).find(({ grant }) => grant.primitive.id === id);
    if (!own) return;
    const { owner, holds } = own.grant;
    this.settle(waiter, own.endless, describeRing(name, [{ owner, label: holds[0]!.label, next: name }]));
  }

  private async checkOne(waiter: Waiter, searchOn: (store: Store) => RingSearch): Promise<void> {
    const ring = await this.findRing(waiter, searchOn);
    if (!ring) return void this.suspicions.delete(waiter);
    if (!this.isConfirmed(waiter, ring) || !waiter.queue) return;
    const links = ring.map(({ owner, entry, dependency }) => ({
      owner,
      label: entry.label,
      next: dependency.name,
    }));
    const endless = ring.every(({ dependency }) => dependency.endless);
    this.settle(waiter, endless, describeRing(waiter.target.name, links));
  }

  private async findRing(
    waiter: Waiter,
    searchOn: (store: Store) => RingSearch,
  ): Promise<Link[] | undefined> {
    const id = waitIdOf(waiter);
    const isOwn = (dependency: Dependency): boolean => dependency.id === id;
    const isOlder = (dependency: Dependency): boolean => dependency.id <= id;
    const searches = waiter.target.servers.map(async ({ store, key }) => {
      const search = searchOn(store);
      const endless = await search.find(key, (each) => isOlder(each) && each.endless, isOwn);
      // `Promise.any` takes the first ring, so that one silent server of a RedLock delays nothing.
      return endless ?? (await search.find(key, isOlder, isOwn)) ?? Promise.reject(new Error('no ring'));
    });
    return await Promise.any(searches).catch(() => undefined);
  }

  /**
   * The ring is real if all its holds and waits existed at one moment: the end of the search that first saw it.
   * Each was in a record before then, and is still in one that was made after. A client starts an update only
   * when its last is stored, so the second update after one that we have read began after that reading.
   */
  private isConfirmed(waiter: Waiter, links: Link[]): boolean {
    const ring = links
      .map(({ owner, entry, dependency }) => [owner, entry.since, dependency.id].join())
      .join();
    const suspicion = this.suspicions.get(waiter);
    if (suspicion?.ring !== ring) {
      this.suspicions.set(waiter, { ring });
      return false;
    }
    const updates = (suspicion.updates ??= links.map(({ update }) => update));
    return links.every(({ update }, at) => update >= updates[at]! + 2);
  }

  private settle(waiter: Waiter, endless: boolean, ring: string): void {
    const { name } = waiter.target;
    if (endless) return waiter.abort(new DeadlockError(name, ring));
    if (this.warned.has(waiter)) return;
    this.warned.add(waiter);
    const message =
      `The wait for ${quote(name)} may be a deadlock: ${ring}. It is left alone, and may last for ever: only ` +
      'a ring of unlimited waits, each awaited inside a renewed withLock or decorator, is ended for you. ' +
      'If it lasts, restart one of these processes. Take locks in one order, or together in a MultiLock.';
    this.warner.warn({ code: 'DEADLOCK', name, message });
  }
}
