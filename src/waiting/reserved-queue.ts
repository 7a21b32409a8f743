import { IndividualQueue } from './individual-queue.js';
import type { Waiter } from './waiter.js';

/**
 * One caller that has reserved the name. It stays out of the usual queue, whose waiters the reservation holds
 * back, and Redis need not note it a second time.
 */
export class ReservedQueue extends IndividualQueue {
  protected override attempt(waiter: Waiter): void {
    super.attempt(waiter, 'try');
  }

  protected override ownerFor(waiter: Waiter): string {
    return waiter.target.newOwner();
  }

  protected override listen(_waiter: Waiter, since: number): void {
    if (!this.wakeups.listening) this.wakeups.listen(this.primitive.channels(undefined), since);
  }
}
