import type { GrantHold } from '../leases/grant.js';
import type { Exchange } from '../redis/call.js';
import type { Intent } from './primitive.js';
import { HandOverQueue } from './hand-over-queue.js';
import type { Waiter } from './waiter.js';

/** After a grant took the last permit, the next waiter asks this soon, so that Redis notes it. */
const FOLLOW_UP = 250;

/**
 * For permits. Waiters are served in order, and as many ask at once as there are known to be permits for. A waiter
 * holds later ones back only if the free and the leased permits can serve it, and never one that holds permits.
 */
export class CountingQueue extends HandOverQueue {
  /** Those that were refused, or came after one that was. */
  private blocked: Set<Waiter> | undefined;
  /** The most free permits that were announced since the last attempts. */
  private offered = 0;

  /** The free and the leased permits together, as last told. Other permits may never come back. */
  private reach = Infinity;
  /** How many waiters hold permits already. */
  private nested = 0;
  /** No waiter asks for fewer. */
  private smallest = Infinity;

  override wake(message?: number): void {
    if (message !== undefined) this.announce(message);
    super.wake();
  }

  override cancelWake(): void {
    super.cancelWake();
    this.offered = 0;
  }

  protected onJoin(waiter: Waiter): void {
    if (isNested(waiter)) this.nested++;
    this.smallest = Math.min(this.smallest, waiter.target.permits);
    if (!this.blocked?.size || this.mayOvertake(waiter)) return this.attempt(waiter);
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

  protected override onGrant(intent: Intent, hold: GrantHold | true, reply: number, waiter: Waiter): void {
    // A nested caller overtakes others, so it opens no hand-over window: such callers could keep the permits for ever.
    super.onGrant(isNested(waiter) ? 'keep' : intent, hold, reply, waiter);
    const next = this.waiters.first;
    if (!next || next.request) return;
    const free = reply - 1;
    if (free < next.target.permits) return this.wakeups.wakeWithin(FOLLOW_UP);
    this.offered = Math.max(this.offered, free);
    this.wake();
  }

  protected override refused(waiter: Waiter, request: Exchange, reply: number): void {
    (this.blocked ??= new Set()).add(waiter);
    const shortage = waiter.target.counted?.shortage;
    this.reach = shortage?.reach ?? this.reach;
    if (shortage) this.serveOthers(waiter, shortage.free);
    super.refused(waiter, request, reply);
  }

  protected override remove(waiter: Waiter): void {
    this.blocked?.delete(waiter);
    if (isNested(waiter)) this.nested--;
    super.remove(waiter);
  }

  protected nextInQueue(): Waiter | undefined {
    let waiter = this.waiters.first;
    let largestRefused = 0;
    for (; waiter?.request; waiter = waiter.next) {
      if (this.isBusyFor(waiter)) largestRefused = Math.max(largestRefused, waiter.target.permits);
    }
    // A waiter for more keeps its place while it asks again.
    return waiter && waiter.target.permits >= largestRefused ? waiter : undefined;
  }

  private announce(message: number): void {
    if (message > this.offered) this.offered = message;
    for (let waiter = this.waiters.first; waiter?.target.counted?.hear; waiter = waiter.next) {
      waiter.target.counted.hear(message);
    }
  }

  private mayOvertake(waiter: Waiter): boolean {
    const { permits } = waiter.target;
    if (permits === 0 || isNested(waiter)) return true;
    let ahead = this.waiters.first!;
    while (ahead.target.permits > Math.max(this.reach, permits)) ahead = ahead.next!;
    // A caller that will not wait may ask at once, unless that could take permits from a waiter for more of them.
    return ahead === waiter || (waiter.overdue && ahead.target.permits <= permits);
  }

  /** Lets those ask who may have the `free` permits that were of no use to `refused`. */
  private serveOthers(refused: Waiter, free: number): void {
    // If they were enough for it, it is another client's turn.
    let heldBack = refused.target.permits <= free;
    for (let waiter = this.waiters.first; waiter && free >= this.smallest; waiter = waiter.next) {
      if (heldBack && this.nested === 0) return;
      const { permits } = waiter.target;
      if (permits > free) {
        heldBack ||= permits <= this.reach;
      } else if (waiter !== refused && (!heldBack || isNested(waiter))) {
        free -= permits;
        if (!waiter.request) this.attempt(waiter);
      }
    }
  }
}

function isNested({ target }: Waiter): boolean {
  return target.counted?.nested ?? false;
}
