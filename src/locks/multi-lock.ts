import type { Engine } from '../core/engine.js';
import type { Flow } from '../ownership/flow.js';
import type { GrantHold } from '../core/grant-hold.js';
import { type BaseHold, findHold } from '../core/hold.js';
import type { Terms } from '../options.js';
import { ClientClosedError } from '../errors.js';
import { now } from '../util/time.js';
import { combineInspections } from './admin.js';
import { BaseLock } from './base-lock.js';
import { Gathering, type Member } from './gathering.js';
import { MultiHold } from './multi-hold.js';
import type { Inspection, RLock } from './rlock.js';

const NAMES_SHOWN = 10;
/** Of two members for one key, the one that comes first here is taken. */
const PREFERENCE = ['fenced', 'fair', 'lock', 'write', 'read', 'red'];

/**
 * Several locks, all or nothing, in any order. It never sleeps while holding a member that it took.
 * `isLocked`, `remainTimeToLive` and `inspect` count it as held when any member is.
 */
export type MultiLock = RLock;

function placeOf({ primitive, id }: Member): string {
  return primitive.kind === 'red' ? id : primitive.place;
}

function compare(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

function byPlace(a: Member, b: Member): number {
  return compare(a.primitive.key, b.primitive.key) || compare(placeOf(a), placeOf(b));
}

function rankOf({ primitive }: Member): number {
  return PREFERENCE.indexOf(primitive.kind);
}

/** Everyone tries members in the same order, so two MultiLocks tend to meet at their first common one. */
function distinctInOrder(members: Member[]): Member[] {
  if (members.every((member, at) => at === 0 || byPlace(members[at - 1]!, member) < 0)) return members;
  return members
    .toSorted((a, b) => byPlace(a, b) || rankOf(a) - rankOf(b))
    .filter((member, at, sorted) => at === 0 || byPlace(sorted[at - 1]!, member) < 0);
}

/** @internal */
export class MemberSet extends BaseLock {
  readonly kind = 'multi';
  readonly members: Member[];
  private knownId: string | undefined;

  constructor(
    readonly engine: Engine,
    members: Member[],
    private readonly reentrant: boolean,
  ) {
    super();
    this.members = distinctInOrder(members);
  }

  get name(): string {
    const names = this.members.slice(0, NAMES_SHOWN).map((member) => member.name);
    return names.join(',') + (this.members.length > NAMES_SHOWN ? ',…' : '');
  }

  get id(): string {
    return (this.knownId ??= `m${this.members.map((member) => member.id[0] + placeOf(member)).join('\0')}`);
  }

  take(
    terms: Terms,
    flow: Flow,
    onOutcome: (hold: BaseHold | boolean) => void,
    onError: (error: unknown) => void,
  ): void {
    const { engine } = this;
    const startedAt = now();
    const signal = this.signalFor(terms.signal, flow);
    const settle = (holds: GrantHold[] | undefined): void => {
      const hold = holds && new MultiHold(this, holds);
      const reentry = holds?.every((member) => member.reentered);
      if (hold) hold.announced = !reentry;
      onOutcome(hold ?? false);
      if (!reentry) engine.reporter.waited(hold ? 'acquired' : 'timeout', this, startedAt);
    };
    const fail = (error: unknown): void => {
      const closed = engine.closing.signal;
      onError(closed.aborted && error === closed.reason ? new ClientClosedError(this.name) : error);
    };
    const memberTerms = { ...terms, signal, silent: true, reentrant: this.reentrant };
    new Gathering(this.members, memberTerms, flow, settle, fail).start();
  }

  async inspect(): Promise<Inspection | null> {
    return combineInspections(await Promise.all(this.members.map((member) => member.inspect())), 1);
  }

  async forceUnlock(): Promise<boolean> {
    return (await Promise.all(this.members.map((member) => member.forceUnlock()))).includes(true);
  }

  /** Another client's members know nothing of this client's closing. */
  private signalFor(signal: AbortSignal | undefined, flow: Flow): AbortSignal | undefined {
    if (this.members.every((member) => member.engine === this.engine)) return signal;
    // Re-entry works while the client closes.
    if (this.members.every(({ engine, id }) => findHold(flow, engine, id))) return signal;
    const closing = this.engine.closing.signal;
    return signal ? AbortSignal.any([signal, closing]) : closing;
  }
}
