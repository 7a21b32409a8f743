import type { Grant, GrantHold } from '../leases/grant.js';
import { now } from '../util/time.js';
import type { Intent } from './primitive.js';
import { SHORT_HOLD } from './queue.js';
import { HandOverQueue } from './hand-over-queue.js';
import type { Waiter } from './waiter.js';

/** For what has one holder. Only the first waiter asks Redis, and only while no local caller holds it. */
export class ExclusiveQueue extends HandOverQueue {
  /** How many of its waiters hold another lock. A reservation must not keep them waiting. */
  private holders = 0;

  private get localGrant(): Grant | undefined {
    return this.services.grants.of(this.primitive.id)?.[0];
  }

  override onReleased(resent: boolean): void {
    // Our attempt behind the release may have been refused, and we may not have subscribed in time to hear it.
    if (resent || (!this.waiters.first!.request && !this.localGrant)) this.wake();
  }

  override withdraw(waiter: Waiter): void {
    // The release before this attempt woke no other client, since the attempt was to take over. `leave` wakes them.
    if (waiter.intent === 'keep' && waiter.request?.sentAt === 0 && waiter.next) {
      waiter.target.leave(waiter.owner, this.waitingSince);
    }
    super.withdraw(waiter);
  }

  protected onJoin(waiter: Waiter): void {
    if (waiter.isHolder) this.holders++;
    if (waiter === this.waiters.first) {
      const grant = this.localGrant;
      if (!grant) return this.attempt(waiter);
      if (grant.releasing) return;
      this.busy = true;
      if (!waiter.overdue) this.wakeups.sleep(SHORT_HOLD);
    } else if (waiter.isHolder && this.holders === 1 && !this.localGrant) {
      this.wake();
    }
    this.waitBehind(waiter);
  }

  protected override attempt(waiter: Waiter, intent?: Intent): void {
    waiter.forHolder = this.holders > 0;
    super.attempt(waiter, intent);
  }

  protected override remove(waiter: Waiter): void {
    if (waiter.isHolder) this.holders--;
    super.remove(waiter);
  }

  protected override askAgain(first: Waiter): void {
    const grant = this.localGrant;
    if (!grant) return this.attempt(first);
    // Only the local release can free it, unless someone has deleted the grant from Redis.
    const { grants } = this.services;
    grants.watchdog.renew(grant);
    this.busy = true;
    this.listen(first, now());
    this.wakeups.sleep(Infinity);
    this.dismissOverdue();
  }

  protected override onGrant(intent: Intent, hold: GrantHold | true, reply: number, waiter: Waiter): void {
    super.onGrant(intent, hold, reply, waiter);
    if (this.waiters.first) this.wakeups.sleep(SHORT_HOLD);
    this.woken = false;
  }

  protected nextInQueue(): Waiter | undefined {
    const { first } = this.waiters;
    return first?.request ? undefined : first;
  }
}
