import { KeyConflictError, LockLostError, LockNotHeldError, quote } from '../errors.js';
import type { Terms } from '../options.js';
import { type FormerHolders, startTracking, stopTracking } from '../ownership/index.js';
import { type Exchange, replyOf } from '../redis/call.js';
import { Alarm, type Alarms } from '../util/alarms.js';
import { noop } from '../util/noop.js';
import { now } from '../util/time.js';
import { type Hold, HoldState, type OnReleased } from './hold.js';
import { LeaseCuts } from './lease-cuts.js';
import type { Leased } from './leased.js';
import type { Reporter } from './reporter.js';

export const GONE = 'Redis no longer has it (it was deleted, evicted or lost in a restart)';
const DRIFT_FACTOR = 0.01;
const DRIFT_MARGIN = 2;
/** A timer may be this late. */
const TIMER_SLACK = 1;
/** A release is worth this long even when the lease is about to end anyway. */
const MIN_RELEASE_TIMEOUT = 1000;

/** When a holder must stop. Redis started the lease no earlier than `sentAt`, on a clock that may run fast. */
export function deadlineOf(sentAt: number, lease: number): number {
  return sentAt + lease * (1 - DRIFT_FACTOR) - DRIFT_MARGIN;
}

/** The watchdog's lease, cut short where less is enough to hold on for `remaining`. */
export function watchdogLease(watchdogTimeout: number, remaining: number): number {
  if (remaining <= 0) return 0;
  return Math.min(watchdogTimeout, Math.ceil((remaining + 2 * DRIFT_MARGIN) / (1 - DRIFT_FACTOR)));
}

function isRenewed(hold: GrantHold): boolean {
  return hold.renewUntil > 0;
}

/** What a client's grants share. */
export interface GrantHost {
  readonly alarms: Alarms;
  readonly reporter: Reporter;
  readonly watchdogTimeout: number;
  readonly outageTimeout: number;
  readonly listener: GrantListener;
  readonly formerHolders: FormerHolders;
  remove(grant: Grant): void;
}

/** Whoever keeps the local waiters. */
export interface GrantListener {
  /** Ends a hold, and then hands its grant to a waiter or releases it. */
  release(hold: GrantHold, done: OnReleased): void;
  /** Redis has answered a release, which was `resent` if it met a fault. */
  onReleased(grant: Grant, resent: boolean): void;
  /** It has ended without a release, and any holds are marked as lost. `report` tells the application. */
  onLost(grant: Grant, report: () => void): void;
}

/** One owner's entry in Redis, with its lease and the holds that share it. Its alarm is the lease's deadline. */
export class Grant extends Alarm {
  /** Outermost first. */
  readonly holds: GrantHold[] = [];
  /** The end of its hand-over window. */
  handOverUntil = 0;
  /** Its index among the client's grants with this id. */
  index = 0;
  ended = false;
  /** The watchdog's request, while one is out. */
  renewal: Exchange | undefined;
  /** Times its renewals, if its primitive has a `watchdogTimeout` of its own. */
  renewalAlarm: Alarm | undefined;
  private deadline = 0;
  /** The longest lease that any hold has asked for since it was last shortened. */
  private longestLease = 0;
  private cuts: LeaseCuts | undefined;

  constructor(
    readonly host: GrantHost,
    readonly primitive: Leased,
    readonly owner: string,
    /** Redis's reply to the attempt, such as a fencing token. */
    readonly reply: number,
  ) {
    super();
  }

  /** All of its holds are marked as released, so it is handed over or released before this tick ends. */
  get releasing(): boolean {
    return this.holds.every((hold) => hold.state === 'released');
  }

  leaseLeft(time: number): number {
    return this.deadline - time;
  }

  addHold(terms: Terms, time: number, outer?: GrantHold): GrantHold {
    const hold = new GrantHold(this, terms, time, outer);
    this.holds.push(hold);
    if (isRenewed(hold)) this.keepAlive(!this.ended);
    this.longestLease = Math.max(this.longestLease, hold.lease);
    if (this.primitive.traits.ownership) startTracking();
    return hold;
  }

  removeHold(hold: GrantHold): void {
    const { holds } = this;
    if (holds.at(-1) === hold) holds.pop();
    else holds.splice(holds.indexOf(hold), 1);
    if (!holds.some(isRenewed)) this.keepAlive(false);
  }

  postponeDeadline(deadline: number): void {
    if (deadline <= this.deadline) return;
    this.deadline = deadline;
    this.host.alarms.set(this, deadline - TIMER_SLACK);
  }

  verify(): void {
    if (now() >= this.deadline) this.ring();
  }

  ring(): void {
    const fixed = this.holds.every((hold) => hold.renewUntil === 0);
    const capped = this.holds.every((hold) => hold.renewUntil <= this.deadline);
    if (fixed) this.lose('its leaseTime ran out', undefined, !this.holds.some((hold) => hold.scoped));
    else if (capped) this.lose('maxHoldTime has passed');
    else this.lose('its lease could not be renewed in time', this.renewal?.fault);
    this.primitive.onExpiry?.(this.owner);
  }

  /** Nothing is released: the holder may still be at work, and the rest of the lease protects it. */
  lose(reason: string, cause?: unknown, lapsed = false): void {
    if (this.ended) return;
    this.end();
    const error = new LockLostError(this.primitive.name, reason, cause);
    const holds = this.holds.filter((hold) => hold.state === 'held');
    for (const hold of holds) hold.lose(error, lapsed);
    this.host.listener.onLost(this, () => holds.forEach((hold) => hold.reportLoss()));
  }

  /** With a lease of 0, it only finds out whether Redis still has the grant. */
  async extend(lease: number): Promise<void> {
    this.longestLease = Math.max(this.longestLease, lease);
    const exchange = this.primitive.renew(this.owner, lease, this.timeout());
    try {
      this.confirm(await replyOf(exchange), exchange, lease);
    } catch (error) {
      this.verify();
      if (!this.ended) throw error;
    }
  }

  /** Takes in Redis's answer to any request that renews. */
  confirm(reply: number, { sentAt }: Exchange, lease: number): void {
    if (this.ended) return;
    if (reply <= 0) return this.lose(GONE);
    const certain = this.cuts?.limit(sentAt, lease) ?? lease;
    this.postponeDeadline(deadlineOf(sentAt, certain));
    if (certain < lease) this.cuts!.afterAll(() => this.renewAgain(lease));
  }

  /** Tells Redis that a hold has ended while others remain. */
  storeCount(done: OnReleased): void {
    if (this.primitive.shorten && !this.isAskedFor(this.longestLease)) return this.shorten(done);
    this.awaitRelease(this.primitive.recount(this.owner, this.holds.length, 0, this.timeout()), done);
  }

  /** Cuts the lease to the longest that a remaining hold has asked for, counted from now. */
  shorten(done: OnReleased): void {
    const lease = (this.longestLease = this.holds.reduce((most, hold) => Math.max(most, hold.lease), 0));
    // Before Redis hears of it, so that the deadline never outlasts the key.
    this.deadline = Math.min(this.deadline, deadlineOf(now(), lease));
    this.host.alarms.set(this, this.deadline - TIMER_SLACK);
    const exchange = this.primitive.shorten!(this.owner, this.holds.length, lease, this.timeout());
    this.awaitRelease(exchange, done, (this.cuts ??= new LeaseCuts()).begin(lease));
  }

  release(kept: number, done: OnReleased): void {
    this.end();
    this.awaitRelease(this.primitive.release(this.owner, kept, this.timeout()), done);
  }

  /** It ends before the request leaves, so no renewal, re-entry or local waiter can use it any more. */
  transfer(lease: number): Promise<string> {
    this.end();
    this.host.listener.onLost(this, noop);
    return this.primitive.transfer!(this.owner, this.reply, lease, this.timeout());
  }

  private isAskedFor(lease: number): boolean {
    return this.holds.some((hold) => hold.lease >= lease);
  }

  private renewAgain(lease: number): void {
    if (!this.ended && this.isAskedFor(lease)) this.extend(lease).catch(noop);
  }

  private end(): void {
    this.ended = true;
    this.keepAlive(false);
    this.renewal?.cancel();
    this.host.alarms.clear(this);
    if (this.renewalAlarm) this.host.alarms.clear(this.renewalAlarm);
    this.host.remove(this);
  }

  private timeout(): number {
    return Math.min(this.host.outageTimeout, Math.max(this.deadline - now(), MIN_RELEASE_TIMEOUT));
  }

  private awaitRelease(exchange: Exchange, done: OnReleased, onAnswer?: () => void): void {
    const { name } = this.primitive;
    const gone = (): void => {
      this.lose(GONE);
      done(new LockLostError(name, GONE));
    };
    exchange.listen(
      (reply) => {
        onAnswer?.();
        const resent = exchange.fault !== undefined;
        this.host.listener.onReleased(this, resent);
        // A final release that was resent finds nothing, because the first copy worked.
        if (reply > 0 || (resent && this.holds.length === 0)) done();
        else gone();
      },
      (error) => {
        if (error instanceof KeyConflictError) return gone();
        this.host.reporter.warn({
          code: 'RELEASE_FAILED',
          name,
          message: `The release of ${quote(name)} did not reach Redis, so its lease will run out. ${error.message}`,
        });
        done();
      },
    );
  }
}

/** A hold on one grant: the first, or a re-entry. */
export class GrantHold extends HoldState {
  /** Until when the watchdog renews for it: 0 with a fixed lease. */
  readonly renewUntil: number;
  /** The longest lease that it has asked for. */
  lease: number;
  readonly scoped: boolean;
  readonly label: string | undefined;
  readonly reentered: boolean;

  constructor(
    readonly grant: Grant,
    terms: Terms,
    time: number,
    outer: GrantHold | undefined,
  ) {
    super(grant.host.reporter, grant.primitive, time);
    // A re-entry that hangs must not outlast the outer hold's maxHoldTime.
    const limit = Math.min(time + terms.maxHoldTime, outer?.renewUntil || Infinity);
    this.renewUntil = terms.leaseTime === undefined ? limit : 0;
    this.lease = terms.leaseTime ?? this.neededLease(time);
    this.scoped = terms.scoped;
    this.label = terms.label;
    this.reentered = outer !== undefined;
  }

  get innermost(): boolean {
    const { holds, primitive } = this.grant;
    return this.state !== 'held' || holds.at(-1) === this || primitive.traits.ownership === 'shared';
  }

  /** The lease that it needs from a renewal at `time`, or 0. */
  neededLease(time: number): number {
    const { primitive, host } = this.grant;
    return watchdogLease(primitive.watchdogTimeout ?? host.watchdogTimeout, this.renewUntil - time);
  }

  verify(): void {
    if (this.state === 'held') this.grant.verify();
  }

  find(id: string): GrantHold | undefined {
    return this.subject.id === id ? this : undefined;
  }

  prolong(leaseTime: number): Promise<void> {
    if (this.state === 'released') throw new LockNotHeldError(this.subject.name);
    this.lease = Math.max(this.lease, leaseTime);
    return this.grant.extend(leaseTime);
  }

  override lose(error: LockLostError, lapsed: boolean): void {
    super.lose(error, lapsed);
    if (!this.grant.primitive.traits.ownership) return;
    this.grant.host.formerHolders.add(this, this.subject.id);
    stopTracking();
  }

  finishRelease(done: OnReleased): void {
    const { host, primitive } = this.grant;
    host.listener.release(this, done);
    if (primitive.traits.ownership) stopTracking();
  }

  protected override beginTransfer(lease: number): Promise<string> | undefined {
    const { grant } = this;
    if (!grant.primitive.traits.transferable || grant.holds.length > 1) return undefined;
    this.state = 'released';
    grant.removeHold(this);
    stopTracking();
    return grant.transfer(lease);
  }

  protected discard(): void {
    const { grant } = this;
    grant.host.formerHolders.delete(this);
    grant.removeHold(this);
    if (grant.holds.length === 0) grant.primitive.undo(grant.owner);
  }

  protected override createHandle(): Hold {
    return this.grant.primitive.createHandle?.(this, this.grant.reply) ?? super.createHandle();
  }
}
