import { List } from '../util/list.js';
import { noop } from '../util/noop.js';
import { now } from '../util/time.js';
import { Alarm } from '../util/alarms.js';
import { GrantHold } from './grant-hold.js';
import type { Grant } from './grant.js';
import { findHold } from './hold.js';
import { untilSelfWait } from './self-wait.js';
import type { Place, Waiter } from './waiter.js';

/**
 * Lets a holder take its lock again. Only the innermost hold may, so the holder's parallel branches enter one
 * at a time. Its alarm is the warning about a branch that waits too long.
 */
export class Reentries extends Alarm implements Place {
  private readonly branches = new List<Waiter>();
  /** The holds of those who are in, and wait for Redis to store the count. */
  private readonly entering = new Map<Waiter, GrantHold>();

  constructor(private readonly grant: Grant) {
    super();
  }

  join(waiter: Waiter, outer: GrantHold): void {
    waiter.place = this;
    if (this.mayEnter(outer)) return this.enter(waiter, outer);
    this.branches.push(waiter);
    if (waiter.overdue) waiter.timeOut();
    else if (this.position < 0) this.ring();
  }

  ring(): void {
    const { first } = this.branches;
    const delay = first ? untilSelfWait(first, this.grant.holds.at(-1)) : Infinity;
    if (delay < Infinity) this.grant.primitive.engine.alarms.set(this, now() + delay);
  }

  /** A hold has ended: one branch may enter, and any whose own hold is over must start afresh. */
  admit(): void {
    const { engine, id } = this.grant.primitive;
    for (let waiter = this.branches.first, next; waiter; waiter = next) {
      next = waiter.next;
      const outer = findHold(waiter.flow, engine, id);
      // Reading the clock may have ended the grant, which sends everyone away.
      if (waiter.place !== this) return;
      const stillInside = outer?.grant === this.grant && outer.state === 'held';
      if (stillInside && !this.mayEnter(outer)) continue;
      this.unqueue(waiter);
      if (stillInside) return this.enter(waiter, outer);
      waiter.place = undefined;
      engine.seat(waiter);
    }
  }

  withdraw(waiter: Waiter): void {
    const hold = this.entering.get(waiter);
    if (!hold) return this.unqueue(waiter);
    this.entering.delete(waiter);
    waiter.attempt!.cancel();
    hold.unlock().catch(noop);
  }

  expire(waiter: Waiter): void {
    if (waiter.attempt) waiter.awaitFirstAnswer(waiter.attempt.fault);
    else waiter.timeOut();
  }

  private unqueue(waiter: Waiter): void {
    this.branches.remove(waiter);
    if (!this.branches.first) this.grant.primitive.engine.alarms.clear(this);
  }

  private mayEnter(outer: GrantHold): boolean {
    return this.grant.holds.at(-1) === outer || this.grant.primitive.traits.ownership === 'shared';
  }

  private enter(waiter: Waiter, outer: GrantHold): void {
    const { grant } = this;
    const { primitive } = grant;
    const hold = new GrantHold(grant, waiter.terms, now(), outer);
    const lease = waiter.terms.leaseTime ?? hold.watchdogLease(hold.acquiredAt);
    const count = grant.holds.push(hold);
    const attempt = primitive.recount(grant.owner, count, lease, primitive.engine.outageTimeout);
    waiter.attempt = attempt;
    this.entering.set(waiter, hold);
    const settle = (reply: number): void => {
      grant.confirm(reply, attempt, lease);
      hold.verify();
      // A listener for the loss may have cancelled it.
      if (!this.entering.has(waiter)) return;
      if (hold.error) return waiter.abort(hold.error);
      this.entering.delete(waiter);
      waiter.win(hold, { reentry: true });
    };
    attempt.listen(settle, (error) => waiter.abort(hold.error ?? error));
  }
}
