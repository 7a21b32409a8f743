import type { Grant, GrantHold } from '../leases/grant.js';
import type { Grants } from '../leases/grants.js';
import { Alarm } from '../util/alarms.js';
import { List } from '../util/list.js';
import { noop } from '../util/noop.js';
import { now } from '../util/time.js';
import { untilSelfWait } from './self-wait.js';
import type { Waiter, WaiterQueue } from './waiter.js';

/**
 * Lets a holder take its lock again. Only the innermost hold may, so the holder's parallel branches enter one
 * at a time. Its alarm is the warning about a branch that waits too long.
 */
export class ReentryQueue extends Alarm implements WaiterQueue {
  private readonly branches = new List<Waiter>();
  /** The holds of those who are in, and wait for Redis to store the count. */
  private readonly entering = new Map<Waiter, GrantHold>();

  constructor(
    private readonly grants: Grants,
    private readonly grant: Grant,
    /** Takes a waiter whose flow no longer holds this grant. */
    private readonly requeue: (waiter: Waiter) => void,
  ) {
    super();
  }

  join(waiter: Waiter, outer: GrantHold): void {
    waiter.queue = this;
    if (this.mayEnter(outer)) return this.enter(waiter, outer);
    this.branches.push(waiter);
    if (waiter.overdue) waiter.timeOut();
    else if (this.position < 0) this.ring();
  }

  ring(): void {
    const { first } = this.branches;
    const delay = first ? untilSelfWait(this.grants, first, this.grant.holds.at(-1)) : Infinity;
    if (delay < Infinity) this.grants.alarms.set(this, now() + delay);
  }

  /** A hold has ended: one branch may enter, and any whose own hold is over must start afresh. */
  admit(): void {
    for (let waiter = this.branches.first, next; waiter; waiter = next) {
      next = waiter.next;
      const outer = this.grants.findHold(waiter.flow, this.grant.primitive.id);
      // Reading the clock may have ended the grant, which sends everyone away.
      if (waiter.queue !== this) return;
      const stillInside = outer?.grant === this.grant && outer.state === 'held';
      if (stillInside && !this.mayEnter(outer)) continue;
      this.unqueue(waiter);
      if (stillInside) return this.enter(waiter, outer);
      waiter.queue = undefined;
      this.requeue(waiter);
    }
  }

  withdraw(waiter: Waiter): void {
    const hold = this.entering.get(waiter);
    if (!hold) return this.unqueue(waiter);
    this.entering.delete(waiter);
    waiter.request!.cancel();
    hold.release().catch(noop);
  }

  expire(waiter: Waiter): void {
    if (waiter.request) waiter.awaitFirstAnswer(waiter.request.fault);
    else waiter.timeOut();
  }

  private unqueue(waiter: Waiter): void {
    this.branches.remove(waiter);
    if (!this.branches.first) this.grants.alarms.clear(this);
  }

  private mayEnter(outer: GrantHold): boolean {
    return this.grant.holds.at(-1) === outer || this.grant.primitive.traits.ownership === 'shared';
  }

  private enter(waiter: Waiter, outer: GrantHold): void {
    const { grant } = this;
    const hold = grant.addHold(waiter.terms, now(), outer);
    const lease = waiter.terms.leaseTime ?? hold.neededLease(hold.acquiredAt);
    const request = grant.primitive.recount(
      grant.owner,
      grant.holds.length,
      lease,
      this.grants.outageTimeout,
    );
    waiter.request = request;
    this.entering.set(waiter, hold);
    const settle = (reply: number): void => {
      grant.confirm(reply, request, lease);
      hold.verify();
      // A listener for the loss may have cancelled it.
      if (!this.entering.has(waiter)) return;
      if (hold.error) return waiter.abort(hold.error);
      this.entering.delete(waiter);
      waiter.succeed(hold, true);
    };
    request.listen(settle, (error) => waiter.abort(hold.error ?? error));
  }
}
