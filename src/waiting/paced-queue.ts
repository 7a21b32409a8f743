import type { Exchange } from '../redis/call.js';
import { FINAL_REFUSAL } from './primitive.js';
import { HandOverQueue } from './hand-over-queue.js';
import type { Waiter } from './waiter.js';

/** The most waiters that ask together. */
export const LARGEST_ROUND = 1000;

/**
 * For permits that return with time, and that nobody releases. The first waiters ask together, one round at a
 * time, and their primitive answers them in order. After a refusal all sleep until the time that it gave.
 */
export class PacedQueue extends HandOverQueue {
  /** About twice as many ask as were granted last time, so that a long queue costs no more than a short one. */
  private roundSize = LARGEST_ROUND;

  protected onJoin(waiter: Waiter): void {
    if (waiter === this.waiters.first) this.wake();
  }

  protected override askAgain(first: Waiter): void {
    let places = this.roundSize;
    this.roundSize = 1;
    for (let waiter: Waiter | undefined = first; waiter && !waiter.request && places-- > 0;) {
      this.attempt(waiter);
      waiter = waiter.next;
    }
  }

  protected override onGrant(): void {
    this.busy = false;
    this.roundSize = Math.min(this.roundSize + 2, LARGEST_ROUND);
    if (this.waiters.first && !this.waiters.first.request) this.wake();
  }

  /** After a grant there may be permits for the next waiters too, so only a refusal times them out. */
  protected override dismissOverdue(): void {
    if (this.busy) super.dismissOverdue();
  }

  protected override refused(waiter: Waiter, request: Exchange, reply: number): void {
    if (reply !== FINAL_REFUSAL) return super.refused(waiter, request, reply);
    waiter.request = undefined;
    waiter.timeOut();
  }

  protected nextInQueue(): undefined {}
}
