import { RedisUnavailableError } from '../errors.js';
import { clearTimeout, now, setTimeout } from '../util/time.js';
import type { Call } from './call.js';
import type { Dialer } from './connection/dialer.js';
import { isPassing, withoutCommand } from './faults.js';
import type { Topology } from './topology/topology.js';

const SHORTEST_DELAY = 10;
const LONGEST_DELAY = 250;

/** Holds the calls that cannot be sent just now, and hands each to `resend` when it is worth another try. */
export class Retries {
  private delayed: Call[] = [];
  private timer: NodeJS.Timeout | undefined;
  private delay = SHORTEST_DELAY;
  private lastRetryAt = -Infinity;
  private withoutPrimary: Call[] = [];
  private discovering = false;

  constructor(
    private readonly topology: Topology,
    private readonly dialer: Dialer,
    private readonly resend: (call: Call) => void,
  ) {}

  /** All calls share one timer, so they keep their order and their batches. Its delay grows while faults keep coming. */
  afterDelay(call: Call): void {
    this.delayed.push(call);
    if (this.timer) return;
    const sameOutage = now() - this.lastRetryAt < 2 * LONGEST_DELAY;
    this.delay = sameOutage ? Math.min(this.delay * 1.5, LONGEST_DELAY) : SHORTEST_DELAY;
    this.timer = setTimeout(() => this.resendAll(), this.delay * (0.5 + Math.random() / 2)).unref();
    this.discover();
  }

  afterDiscovery(call: Call): void {
    this.withoutPrimary.push(call);
    this.discover();
  }

  resendAll(): void {
    const calls = [...this.withoutPrimary, ...this.delayed];
    this.stop();
    this.lastRetryAt = now();
    for (const call of calls) if (!call.done) this.resend(call);
  }

  /** Asks who the primaries are, and keeps asking for as long as a call has none. */
  discover(): void {
    if (this.discovering) return;
    this.discovering = true;
    const attempt = async (): Promise<void> => {
      await this.topology.refresh();
      if (this.withoutPrimary.length > 0) throw new Error('no primary serves the key');
      this.discovering = false;
    };
    void this.dialer.retry(attempt, {
      minTimeout: SHORTEST_DELAY,
      maxTimeout: LONGEST_DELAY,
      shouldRetry: ({ error }) => (this.discovering = this.outlast(withoutCommand(error))),
    });
  }

  stop(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.delayed = [];
    this.withoutPrimary = [];
  }

  /** Whether any call still waits for a primary after this fault. */
  private outlast(fault: Error): boolean {
    for (const call of this.withoutPrimary) {
      call.fault = fault;
      if (!isPassing(fault)) call.reject(new RedisUnavailableError(call.objectName, fault));
    }
    this.withoutPrimary = this.withoutPrimary.filter((call) => !call.done);
    return this.withoutPrimary.length > 0;
  }
}
