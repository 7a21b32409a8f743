import { KeyConflictError, LockLostError, LockNotHeldError, quote } from '../errors.js';
import type { Terms } from '../options.js';
import { type FormerHolders, startTracking, stopTracking } from '../ownership/index.js';
import type { Exchange } from '../redis/call.js';
import type { Alarms } from '../util/alarms.js';
import { noop } from '../util/noop.js';
import { type Hold, HoldState, type OnReleased } from './hold.js';
import { GONE, Lease, watchdogLease } from './lease.js';
import type { Leased } from './leased.js';
import type { Reporter } from './reporter.js';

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

/** One owner's entry in Redis, and the holds that share it. */
export class Grant extends Lease {
  /** Outermost first. */
  readonly holds: GrantHold[] = [];
  /** The end of its hand-over window. */
  handOverUntil = 0;
  /** Its index among the client's grants with this id. */
  index = 0;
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

  /** Tells Redis that a hold has ended while others remain. */
  storeCount(done: OnReleased): void {
    if (this.primitive.shorten && !this.isAskedFor(this.longestLease)) return this.shorten(done);
    this.awaitRelease(this.primitive.recount(this.owner, this.holds.length, 0, this.timeout()), done);
  }

  /** Cuts the lease to the longest that a remaining hold has asked for, counted from now. */
  shorten(done: OnReleased): void {
    const lease = this.holds.reduce((most, hold) => Math.max(most, hold.lease), 0);
    const onAnswer = this.beginCut(lease);
    const exchange = this.primitive.shorten!(this.owner, this.holds.length, lease, this.timeout());
    this.awaitRelease(exchange, done, onAnswer);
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

  protected isAskedFor(lease: number): boolean {
    return this.holds.some((hold) => hold.lease >= lease);
  }

  protected override end(): void {
    super.end();
    this.host.remove(this);
  }

  private foundGone(done: OnReleased): void {
    this.lose(GONE);
    done(new LockLostError(this.primitive.name, GONE));
  }

  private awaitRelease(exchange: Exchange, done: OnReleased, onAnswer?: () => void): void {
    exchange.listen(
      (reply) => {
        onAnswer?.();
        const resent = exchange.fault !== undefined;
        this.host.listener.onReleased(this, resent);
        // A final release that was resent finds nothing, because the first copy worked.
        if (reply > 0 || (resent && this.holds.length === 0)) done();
        else this.foundGone(done);
      },
      (error) => {
        if (error instanceof KeyConflictError) return this.foundGone(done);
        const { name } = this.primitive;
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
