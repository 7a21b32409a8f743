import type { Grant, GrantHold } from '../leases/grant.js';
import { Gate, type Gatekeeper, type Holding } from '../ownership/index.js';
import { noop } from '../util/noop.js';
import { now } from '../util/time.js';
import type { Waiter, WaiterQueue } from './waiter.js';

/** Where a waiter goes that leaves this queue without a hold. */
export interface Requeue {
  /** Its flow no longer has the hold that it would have re-entered. */
  afresh(waiter: Waiter): void;
  /** It wants the read side of a write lock, and the writer is waiting for it. */
  asHolder(waiter: Waiter): void;
}

/** Lets a holder take its lock again. The gate decides who may, and this stores the count in Redis. */
export class ReentryQueue implements WaiterQueue, Gatekeeper<Waiter> {
  private readonly gate = new Gate(this);
  /** The holds of those who are in, and wait for Redis to store the count. */
  private readonly entering = new Map<Waiter, GrantHold>();

  constructor(
    private readonly grant: Grant,
    private readonly requeue: Requeue,
  ) {}

  get lockId(): string {
    return this.grant.primitive.id;
  }

  join(waiter: Waiter, outer: GrantHold): void {
    waiter.queue = this;
    // Shared holds exclude nobody, so it does not matter who waits for whom.
    if (this.grant.primitive.traits.ownership === 'shared') this.enter(waiter, outer);
    else this.gate.join(waiter, outer);
  }

  onHoldEnded(): void {
    this.gate.onHoldEnded();
  }

  withdraw(waiter: Waiter): void {
    const hold = this.entering.get(waiter);
    if (!hold) return this.gate.leave(waiter);
    this.entering.delete(waiter);
    waiter.request!.cancel();
    hold.release().catch(noop);
  }

  expire(waiter: Waiter): void {
    if (waiter.request) waiter.awaitFirstAnswer(waiter.request.fault);
    // The gate answers a call that does not wait, however long the event loop has stalled.
    else if (waiter.overdue) waiter.awaitFirstAnswer(undefined);
    else waiter.timeOut();
  }

  innermost(): GrantHold | undefined {
    return this.grant.holds.at(-1);
  }

  refuse(waiter: Waiter): void {
    waiter.timeOut();
  }

  sendAway(waiter: Waiter): void {
    waiter.queue = undefined;
    this.requeue.afresh(waiter);
  }

  lose(reason: string): void {
    this.grant.lose(reason);
  }

  enter(waiter: Waiter, outer: Holding): GrantHold | undefined {
    if (waiter.target.id !== this.lockId) {
      waiter.queue = undefined;
      return void this.requeue.asHolder(waiter);
    }
    const { grant } = this;
    const hold = grant.addHold(waiter.terms, now(), outer as GrantHold);
    const lease = waiter.terms.leaseTime ?? hold.neededLease(hold.acquiredAt);
    const request = grant.primitive.recount(grant.owner, grant.holds.length, lease, grant.host.outageTimeout);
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
    return hold;
  }
}
