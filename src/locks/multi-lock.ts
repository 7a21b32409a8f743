import type { Engine } from '../core/engine.js';
import type { Flow } from '../core/flow.js';
import type { GrantHold } from '../core/grant-hold.js';
import { type BaseHold, findHold } from '../core/hold.js';
import type { Terms } from '../core/options.js';
import type { LeasedPrimitive } from '../core/primitive.js';
import { ClientClosedError, RedisUnavailableError } from '../errors.js';
import { now, sleep } from '../util/time.js';
import { combineInspections } from './admin.js';
import { BaseLock } from './base-lock.js';
import { MultiHold, unlockAll } from './multi-hold.js';
import type { Inspection, RLock } from './rlock.js';
import type { PrimitiveLock } from './single-lock.js';

const LONGEST_BACKOFF = 50;
const MAX_LATE_ROUNDS = 3;
const RELEASE_WAIT = 100;
const NAMES_SHOWN = 10;
/** Of two members for one key, the one that comes first here is taken. */
const PREFERENCE = ['fenced', 'fair', 'lock', 'write', 'read', 'red'];

/**
 * Several locks, all or nothing, in any order. It never sleeps while holding a member that it took.
 * `isLocked`, `remainTimeToLive` and `inspect` count it as held when any member is.
 */
export type MultiLock = RLock;

/** @internal */
export type Member = PrimitiveLock<LeasedPrimitive>;

/** Equal for members that are the same key on the same server, through whichever client. */
function placeOf({ engine, primitive, id }: Member): string {
  if (primitive.kind === 'red') return id;
  return `${primitive.key}\0${engine.transport.target.db}\0${engine.transport.topology.identity}`;
}

/** Everyone tries members in the same order, so two MultiLocks tend to meet at their first common one. */
function distinctInOrder(members: Member[]): [string, Member][] {
  const distinct = new Map<string, Member>();
  const rank = ({ primitive }: Member): number => PREFERENCE.indexOf(primitive.kind);
  for (const member of members) {
    const place = placeOf(member);
    const twin = distinct.get(place);
    if (!twin || rank(member) < rank(twin)) distinct.set(place, member);
  }
  return [...distinct].sort(([a], [b]) => (a < b ? -1 : 1));
}

/** @internal */
export class MemberSet extends BaseLock {
  readonly kind = 'multi';
  readonly name: string;
  readonly id: string;
  readonly members: Member[];

  constructor(
    readonly engine: Engine,
    members: Member[],
    private readonly reentrant: boolean,
  ) {
    super();
    const distinct = distinctInOrder(members);
    this.members = distinct.map(([, member]) => member);
    this.id = `m${distinct.map(([place, member]) => member.id[0] + place).join('\0')}`;
    const names = this.members.slice(0, NAMES_SHOWN).map((member) => member.name);
    this.name = names.join(',') + (distinct.length > NAMES_SHOWN ? ',…' : '');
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
    const memberTerms = { ...terms, signal, silent: true, reentrant: this.reentrant };
    this.takeAll(memberTerms, flow, startedAt + terms.waitTime, (holds) => {
      const hold = holds && new MultiHold(engine, this, this.id, holds);
      const reentry = holds?.every((member) => member.reentered);
      if (hold) hold.announced = !reentry;
      onOutcome(hold ?? false);
      if (!reentry) engine.reporter.waited(hold ? 'acquired' : 'timeout', this, startedAt);
    }).catch((error: unknown) => {
      const closed = engine.closing.signal;
      onError(closed.aborted && error === closed.reason ? new ClientClosedError(this.name) : error);
    });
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

  /** Tries all at once. If one is busy it lets go of the rest, waits for that one alone, and tries again. */
  private async takeAll(
    terms: Terms,
    flow: Flow,
    end: number,
    done: (holds: GrantHold[] | undefined) => void,
  ): Promise<void> {
    let awaited: { member: Member; hold: GrantHold } | undefined;
    for (let round = 0, lateRounds = 0; ; round++) {
      const atOnce = { ...terms, waitTime: 0, answerTime: Math.max(end - now(), terms.answerTime) };
      const results = await Promise.allSettled(
        this.members.map((member) =>
          member === awaited?.member ? Promise.resolve(awaited.hold) : takeOne(member, atOnce, flow),
        ),
      );
      const outcomes = results.map((result) => (result.status === 'fulfilled' ? result.value : undefined));
      const holds = outcomes.filter((hold) => hold !== undefined);
      for (const hold of holds) hold.verify();
      const complete = holds.length === outcomes.length;
      if (complete && holds.every((hold) => hold.state === 'held')) return done(holds);

      const released = unlockAll(holds);
      const failure = results.find((result) => result.status === 'rejected');
      if (failure) throw failure.reason;
      lateRounds = complete ? lateRounds + 1 : 0;
      if (lateRounds === MAX_LATE_ROUNDS) {
        throw new RedisUnavailableError(
          this.name,
          new Error('taking all members took longer than the lease'),
        );
      }
      // Two that keep taking each other's member would otherwise go on in step.
      const backoff = Math.min(2 ** round / 4, LONGEST_BACKOFF, end - now());
      if (backoff >= 1) await sleep(Math.random() * backoff);
      awaited = undefined;
      if (complete) continue;
      const member = this.members[outcomes.indexOf(undefined)]!;
      const waitTime = end - now();
      const hold = waitTime > 0 ? await takeOne(member, { ...terms, waitTime }, flow) : undefined;
      if (!hold) {
        // The caller may well try one of the other members next.
        await Promise.race([released, sleep(RELEASE_WAIT, undefined, { ref: false })]);
        return done(undefined);
      }
      awaited = { member, hold };
    }
  }
}

function takeOne(member: Member, terms: Terms, flow: Flow): Promise<GrantHold | undefined> {
  return new Promise((resolve, reject) => {
    member.take(terms, flow, (hold) => resolve(typeof hold === 'boolean' ? undefined : hold), reject);
  });
}
