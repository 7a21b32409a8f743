// Follows who waits for whom, from record to record.
import { quote } from '../../errors.js';
import type { Store } from '../../redis/store.js';
import { parseOwner } from '../../util/ids.js';
import { type Dependency, type HoldEntry, readHold, type Reading, readOwners } from './record.js';

const MAX_LOCKS_VISITED = 1000;

interface KnownHold extends Reading<HoldEntry> {
  readonly owner: string;
}

/** A hold on the lock that the link before it waits for, and what that hold waits for in turn. */
export interface Link extends KnownHold {
  readonly dependency: Dependency;
}

/** One look at a server. It reads each lock once, however many searches come by it. */
export class RingSearch {
  private readonly holds = new Map<string, Promise<KnownHold[]>>();

  constructor(private readonly store: Store) {}

  /** A chain from the holders of `key`, along dependencies that `follows` accepts, to one that `closes` does. */
  async find(
    key: string,
    follows: (dependency: Dependency) => boolean,
    closes: (dependency: Dependency) => boolean,
    visited = new Set<string>(),
  ): Promise<Link[] | undefined> {
    if (visited.has(key) || visited.add(key).size > MAX_LOCKS_VISITED) return undefined;
    for (const hold of await this.holdsOn(key)) {
      for (const dependency of hold.entry.waitsFor?.filter(follows) ?? []) {
        const rest = closes(dependency) ? [] : await this.find(dependency.key, follows, closes, visited);
        if (rest) return [{ ...hold, dependency }, ...rest];
      }
    }
    return undefined;
  }

  private holdsOn(key: string): Promise<KnownHold[]> {
    let holds = this.holds.get(key);
    if (!holds) this.holds.set(key, (holds = this.read(key)));
    return holds;
  }

  private async read(key: string): Promise<KnownHold[]> {
    const owners = (await readOwners(this.store, key)).sort();
    const readings = await Promise.all(owners.map((owner) => readHold(this.store, owner)));
    return readings.flatMap((reading, at) => (reading ? [{ ...reading, owner: owners[at]! }] : []));
  }
}

/** Each lock of a ring with its holder, starting from the lock `name`. */
export function describeRing(name: string, ring: { owner: string; label?: string; next: string }[]): string {
  const links = ring.map(({ owner, label, next }) => {
    const { host, pid } = parseOwner(owner.replace(/:write$/, ''));
    const code = label === undefined ? '' : `${quote(label)} in `;
    return ` is held by ${code}process ${pid} on ${quote(host ?? '')}, which waits for ${quote(next)}`;
  });
  return quote(name) + links.join(', which');
}
