import { RedisUnavailableError } from '../errors.js';
import { List } from '../util/containers.js';
import { clearInterval, now, setInterval } from '../util/time.js';
import type { Call } from './call.js';

const TICK = 25;

/**
 * Every call that has not settled. Rejects each once its time is up, and until then keeps the process alive. A call
 * with no limit is the watchdog's, for which nobody waits.
 */
export class PendingCalls extends List<Call> {
  /** Stands still while the event loop is blocked, so that our own pause is not taken for an outage. */
  private clock = 0;
  private ticker: NodeJS.Timeout | undefined;

  add(call: Call, patience: number): void {
    call.expiresAt = this.clock + patience + TICK;
    this.push(call);
    if (patience < Infinity) this.ticker ??= this.startClock();
  }

  private startClock(): NodeJS.Timeout {
    let lastTickAt = now();
    return setInterval(() => {
      const time = now();
      this.clock += Math.min(time - lastTickAt, 4 * TICK);
      lastTickAt = time;
      this.expire();
    }, TICK);
  }

  private expire(): void {
    const expired: Call[] = [];
    for (let call = this.first; call; call = call.next) {
      if (call.expiresAt + call.extraTime <= this.clock) expired.push(call);
    }
    for (const call of expired) call.reject(new RedisUnavailableError(call.objectName, call.fault));
    let limited = this.first;
    while (limited?.expiresAt === Infinity) limited = limited.next;
    if (!limited) this.stop();
  }

  stop(): void {
    clearInterval(this.ticker);
    this.ticker = undefined;
  }
}
