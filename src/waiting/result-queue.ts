import type { Exchange } from '../redis/call.js';
import { ExclusiveQueue } from './exclusive-queue.js';
import { ANSWERED } from './primitive.js';
import type { Waiter } from './waiter.js';

/** For work whose result serves every caller. One of them gets the grant, and one answer ends the wait of the rest. */
export class ResultQueue extends ExclusiveQueue {
  protected override refused(asker: Waiter, request: Exchange, reply: number): void {
    if (reply !== ANSWERED) return super.refused(asker, request, reply);
    asker.request = undefined;
    this.busy = false;
    // Whoever came too late for this answer asks anew.
    this.woken = true;
    for (const waiter of this.waiters.toArray()) {
      if (!asker.target.answers!(waiter.startedAt)) return;
      this.remove(waiter);
      waiter.succeed(true, true);
    }
  }
}
