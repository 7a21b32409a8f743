import { LockLostError, quote } from '../errors.js';
import { type Exchange, replyOf } from '../redis/call.js';
import { now } from '../util/time.js';
import { Alarm } from '../util/alarms.js';
import { GrantHold } from './grant-hold.js';
import { deadlineOf } from './lease.js';
import type { Terms } from '../options.js';
import type { LeasedPrimitive } from './primitive.js';
import type { Reentries } from './reentries.js';

const GONE = 'Redis no longer has it (it was deleted, evicted or lost in a restart)';
/** A timer may be a millisecond late. */
const EARLY = 1;
/** A release is worth this long even when the lease is about to end anyway. */
const MIN_RELEASE_PATIENCE = 1000;

/** One owner field in Redis, with its lease and the holds that share it. Its alarm is the lease's deadline. */
export class Grant extends Alarm {
  /** Outermost first. */
  holds: GrantHold[];
  reentries: Reentries | undefined;
  /** Until when a release may go straight to a local waiter. */
  turnEnds = 0;
  /** Whether it may go to a local waiter as it is, under the same owner. */
  transferable = true;
  /** Its release follows in this very tick. */
  leaving = false;
  /** Its index among the engine's grants with this id. */
  index = 0;
  /** Another grant has prolonged its key, so Redis will not end it when its own lease does. */
  outlivesLease = false;
  private ended = false;
  private renewal: Exchange | undefined;
  private checkAgain = false;

  constructor(
    readonly primitive: LeasedPrimitive,
    readonly owner: string,
    readonly token: number,
    private deadline: number,
    terms: Terms,
    time: number,
  ) {
    super();
    this.holds = [new GrantHold(this, terms, time)];
    primitive.engine.alarms.set(this, deadline - EARLY);
    primitive.engine.addGrant(this);
  }

  /** Its lease is longer than the watchdog's, and would block others for that long after an heir's crash. */
  isExtended(time: number): boolean {
    return this.deadline - time > this.primitive.engine.watchdogTimeout;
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
    if (this.outlivesLease) this.primitive.giveBack(this.owner);
  }

  /** Nothing is released: the holder may still be at work, and the rest of the lease protects it. */
  lose(reason: string, cause?: unknown, lapsed = false): void {
    if (this.ended) return;
    this.end();
    const error = new LockLostError(this.primitive.name, reason, cause);
    const holds = [...this.holds];
    for (const hold of holds) hold.lose(error, lapsed);
    this.primitive.engine.rooms.sharedRoom(this.primitive.id)?.wake();
    for (const hold of holds) hold.reportLoss();
    this.reentries?.admit();
  }

  /** The watchdog's round. A fixed lease is only checked. */
  renew(): void {
    if (!this.ended && !this.renewal) this.sendRenewal(this.wantedLease());
  }

  /** Asks Redis whether it is still there. */
  check(): void {
    if (this.ended) return;
    // The answer to a renewal that is already out may date from before the reason for asking.
    if (this.renewal) this.checkAgain = true;
    else this.sendRenewal(this.wantedLease());
  }

  async extend(lease: number): Promise<void> {
    const exchange = this.primitive.renew(this.owner, lease, this.patience());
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
    const deadline = deadlineOf(sentAt, lease);
    if (deadline <= this.deadline) return;
    this.deadline = deadline;
    this.primitive.engine.alarms.set(this, deadline - EARLY);
  }

  release(hold: GrantHold, done: (error?: LockLostError) => void): void {
    const { primitive, holds } = this;
    if (holds.at(-1) === hold) holds.pop();
    else holds.splice(holds.indexOf(hold), 1);
    if (holds.length > 0) {
      this.awaitRelease(primitive.recount(this.owner, holds.length, 0, this.patience()), done);
      return this.reentries?.admit();
    }
    this.reentries?.admit();
    const room = primitive.engine.rooms.sharedRoom(primitive.id);
    if (room?.passOn(this, hold)) return done();
    this.end();
    const send = (kept: number): void =>
      this.awaitRelease(primitive.release(this.owner, kept, this.patience()), done);
    if (room) room.handOver(primitive, this.turnEnds, send);
    else send(0);
  }

  /** The holder of a lost hold has stopped, so whatever is left of the lease can go. */
  abandon(hold: GrantHold): void {
    this.holds = this.holds.filter((other) => other !== hold);
    if (this.holds.length === 0) this.primitive.giveBack(this.owner);
  }

  private end(): void {
    this.ended = true;
    this.renewal?.cancel();
    this.primitive.engine.alarms.clear(this);
    this.primitive.engine.removeGrant(this);
  }

  private patience(): number {
    const leaseLeft = Math.max(this.deadline - now(), MIN_RELEASE_PATIENCE);
    return Math.min(this.primitive.engine.outageTimeout, leaseLeft);
  }

  private wantedLease(): number {
    const time = now();
    let lease = this.primitive.traits.needsUpkeep ? Math.max(Math.ceil(this.deadline - time), 0) : 0;
    for (const hold of this.holds) lease = Math.max(lease, hold.watchdogLease(time));
    return lease;
  }

  private sendRenewal(lease: number): void {
    // It never gives up by itself: the deadline ends it.
    const renewal = (this.renewal = this.primitive.renew(this.owner, lease, Infinity));
    renewal.listen(
      (reply) => {
        this.renewal = undefined;
        this.confirm(reply, renewal, lease);
        if (!this.checkAgain) return;
        this.checkAgain = false;
        this.check();
      },
      (error) => {
        this.renewal = undefined;
        if ((error as { code?: string }).code === 'KEY_CONFLICT') this.lose(GONE, error);
      },
    );
  }

  private awaitRelease(exchange: Exchange, done: (error?: LockLostError) => void): void {
    const { engine, name, id } = this.primitive;
    const gone = (): void => {
      this.lose(GONE);
      done(new LockLostError(name, GONE));
    };
    exchange.listen(
      (reply) => {
        // A local waiter's attempt may have overtaken a release that had to be sent again.
        const room = engine.rooms.sharedRoom(id);
        if (exchange.fault || room?.idle) room?.wake();
        // A final release that was sent again finds nothing, because the first one worked.
        if (reply > 0 || (exchange.fault && this.holds.length === 0)) done();
        else gone();
      },
      (error) => {
        if ((error as { code?: string }).code === 'KEY_CONFLICT') return gone();
        engine.reporter.warn({
          code: 'RELEASE_FAILED',
          name,
          message: `The release of ${quote(name)} did not reach Redis, so its lease will run out. ${error.message}`,
        });
        done();
      },
    );
  }
}
