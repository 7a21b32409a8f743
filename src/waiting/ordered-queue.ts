import { IndividualQueue } from './individual-queue.js';
import type { Waiter } from './waiter.js';

/** One caller that Redis serves in order of arrival. It cannot be next while an earlier local one waits. */
export class OrderedQueue extends IndividualQueue {
  override moveUp(delay: number): void {
    if (delay > 0 && !this.waiters.first!.request) this.wakeups.wakeWithin(delay);
    else this.wake();
  }

  /** Only our first waiter subscribes, unless a retry may have reordered the queue in Redis. */
  protected override listen(waiter: Waiter, since: number): void {
    if (!this.previous || waiter.intent === 'rewait') super.listen(waiter, since);
  }
}
