import { RedisUnavailableError } from '../errors.js';
import { isPassing } from '../redis/faults.js';
import { Alarm, type Alarms } from '../util/alarms.js';
import type { List } from '../util/containers.js';
import { now } from '../util/time.js';
import type { Waiter } from './waiter.js';

export function isOutage(error: Error): boolean {
  return error instanceof RedisUnavailableError && isPassing(error.cause as Error);
}

/** Once the first in a queue has given up on Redis, each of the rest does when its own `outageTimeout` ends. */
export class Outage extends Alarm {
  constructor(
    private readonly services: { readonly alarms: Alarms; readonly outageTimeout: number },
    private readonly waiters: List<Waiter>,
    private readonly error: Error,
  ) {
    super();
  }

  end(): void {
    this.services.alarms.clear(this);
  }

  ring(): void {
    for (let waiter = this.waiters.first; waiter; waiter = this.waiters.first) {
      const limit = waiter.startedAt + this.services.outageTimeout;
      if (limit > now()) return this.services.alarms.set(this, limit);
      waiter.abort(this.error);
    }
  }
}
