import type { GrantHold } from '../../leases/grant.js';
import { checkMemberCount, checkName } from '../../options.js';
import type { Composite } from '../../waiting/coordinator.js';
import type { Services } from '../../waiting/services.js';
import type { Waiter } from '../../waiting/waiter.js';
import { combineInspections } from '../hash/admin.js';
import { partsOf } from '../lock.js';
import { PlainPrimitive } from '../plain/plain-lock.js';
import type { Inspection, RLock } from '../rlock.js';
import { MultiHold } from './multi-hold.js';
import { type Member, MultiQueue } from './multi-queue.js';

const NAMES_SHOWN = 10;
/** Of two members for one key, the one that comes first here is taken. */
const PREFERENCE = ['fenced', 'fair', 'lock', 'write', 'read', 'red'];

/**
 * Several locks, all or nothing, in any order. It never sleeps while holding a member that it took.
 * `isLocked`, `remainTimeToLive` and `inspect` count it as held when any member is.
 */
export type MultiLock = RLock;

function compare(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

function byLocation({ target: a }: Member, { target: b }: Member): number {
  return compare(a.key, b.key) || compare(a.location, b.location);
}

/** Everyone tries members in the same order, so two MultiLocks tend to meet at their first common one. */
function distinctInOrder(members: Member[]): Member[] {
  const rankOf = ({ target }: Member): number => PREFERENCE.indexOf(target.kind);
  const isNew = (member: Member, at: number, all: Member[]): boolean =>
    at === 0 || byLocation(all[at - 1]!, member) < 0;
  if (members.every(isNew)) return members;
  return members.toSorted((a, b) => byLocation(a, b) || rankOf(a) - rankOf(b)).filter(isNew);
}

export class MemberSet implements Composite {
  readonly kind = 'multi';
  readonly permits = 1;
  readonly members: Member[];
  private knownId: string | undefined;

  /** `given` are names and locks, as the user passed them. */
  constructor(
    private readonly services: Services,
    given: unknown[],
  ) {
    const members: Member[] = [];
    for (const member of given) {
      const parts = partsOf(member);
      if (parts?.target instanceof MemberSet) members.push(...parts.target.members);
      else if (parts) members.push(parts as Member);
      else if (Array.isArray(member)) throw new TypeError('Spread the members: getMultiLock(...names)');
      else
        members.push({ services, target: new PlainPrimitive(services, checkName(member)), reentrant: true });
    }
    this.members = distinctInOrder(checkMemberCount(members));
  }

  get name(): string {
    const names = this.members.slice(0, NAMES_SHOWN).map(({ target }) => target.name);
    return names.join(',') + (this.members.length > NAMES_SHOWN ? ',…' : '');
  }

  get id(): string {
    const { local } = this.services.store.ids;
    return (this.knownId ??= `${local}m${this.members.map(({ target }) => target.id).join('\0')}`);
  }

  join(waiter: Waiter<Composite>): void {
    const succeed = (holds: GrantHold[]): void => {
      const reentry = holds.every((hold) => hold.reentered);
      waiter.succeed(new MultiHold(this.services.grants.reporter, this, holds), reentry);
    };
    new MultiQueue(this.services, this.members, waiter, succeed).start();
  }

  async inspect(detailed: boolean): Promise<Inspection | null> {
    return combineInspections(
      await Promise.all(this.members.map(({ target }) => target.inspect(detailed))),
      1,
    );
  }

  async forceUnlock(): Promise<boolean> {
    return (await Promise.all(this.members.map(({ target }) => target.forceUnlock()))).includes(true);
  }
}
