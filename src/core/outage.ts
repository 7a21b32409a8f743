import { RedisUnavailableError } from '../errors.js';
import { isPassing } from '../redis/faults.js';
import type { List } from '../util/list.js';
import { now } from '../util/time.js';
import { Alarm } from '../util/alarms.js';
import type { Engine } from './engine.js';
import type { Waiter } from './waiter.js';

export function isOutage(error: Error): boolean {
  return error instanceof RedisUnavailableError && isPassing(error.cause as Error);
}

/** Once the first in a line has given up on Redis, each of the rest does when its own `outageTimeout` ends. */
export class Outage extends Alarm {
  private error: Error | undefined;

  constructor(
    private readonly engine: Engine,
    private readonly waiters: List<Waiter>,
  ) {
    super();
  }

  begin(error: Error): void {
    this.error = error;
    this.ring();
  }

  end(): void {
    this.engine.alarms.clear(this);
  }

  ring(): void {
    for (let waiter = this.waiters.first; waiter; waiter = this.waiters.first) {
      const limit = waiter.startedAt + this.engine.outageTimeout;
      if (limit > now()) return this.engine.alarms.set(this, limit);
      waiter.abort(this.error);
    }
  }
}
