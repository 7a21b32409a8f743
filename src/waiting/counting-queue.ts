import type { GrantHold } from '../leases/grant.js';
import type { Exchange } from '../redis/call.js';
import type { Intent } from './primitive.js';
import { HandOverQueue } from './hand-over-queue.js';
import type { Waiter } from './waiter.js';

/** After a grant took the last permit, the next waiter asks this soon, so that Redis notes it. */
const FOLLOW_UP = 250;

/** For permits. Waiters are served in order, and as many ask at once as there are known to be permits for. */
export class CountingQueue extends HandOverQueue {
  /** Those that were refused, or came after one that was. */
  private blocked: Set<Waiter> | undefined;
  /** The most free permits that were announced since the last attempts. */
  private offered = 0;

  override wake(offered = 0): void {
    if (offered > this.offered) this.offered = offered;
    super.wake();
  }

  override cancelWake(): void {
    super.cancelWake();
    this.offered = 0;
  }

  protected onJoin(waiter: Waiter): void {
    const { permits } = waiter.target;
    // One that will not wait may try its luck, but not at the cost of a waiter for more permits.
    const mayOvertake = permits === 0 || (waiter.overdue && this.waiters.first!.target.permits <= permits);
    if (!this.blocked?.size || mayOvertake) return this.attempt(waiter);
    this.blocked.add(waiter);
    this.waitBehind(waiter);
  }

  protected override isBusyFor(waiter: Waiter): boolean {
    return this.blocked?.has(waiter) ?? false;
  }

  protected override askAgain(first: Waiter): void {
    let free = this.offered;
    this.offered = 0;
    let waiter: Waiter | undefined = first;
    do {
      free -= waiter.target.permits;
      if (!waiter.request) this.attempt(waiter);
      waiter = waiter.next;
    } while (waiter && waiter.target.permits <= free);
  }

  protected override onGrant(intent: Intent, hold: GrantHold | true, reply: number): void {
    super.onGrant(intent, hold, reply);
    const next = this.waiters.first;
    if (!next || next.request) return;
    const free = reply - 1;
    if (free >= next.target.permits) this.wake(free);
    else this.wakeups.wakeWithin(FOLLOW_UP);
  }

  protected override refused(waiter: Waiter, request: Exchange, reply: number): void {
    (this.blocked ??= new Set()).add(waiter);
    super.refused(waiter, request, reply);
  }

  protected override remove(waiter: Waiter): void {
    this.blocked?.delete(waiter);
    super.remove(waiter);
  }

  protected nextInQueue(): Waiter | undefined {
    let waiter = this.waiters.first;
    while (waiter?.request) waiter = waiter.next;
    return waiter;
  }
}
