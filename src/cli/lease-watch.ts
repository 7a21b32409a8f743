import { setTimeout as sleep } from 'node:timers/promises';
import type { Hold } from '../index.js';
import { CliError } from './exit-codes.js';

/** Shares of the lease. What they leave, two thirds, is the outage that a run always survives. */
const RENEWAL_INTERVAL = 1 / 7;
const LONGEST_NOTICE = 1 / 6;
const CLOCK_DRIFT = 1 / 50;

const LONGEST_TIMER = 2 ** 31 - 1;

/**
 * A hold's signal aborts just before its lease ends, too late for a command that needs time to stop. This
 * gives notice earlier. A hold does not tell when its lease ends, so we extend it and count from there.
 */
export class LeaseWatch {
  readonly #stop = new AbortController();
  readonly #kill = new AbortController();
  readonly #closing = new AbortController();
  readonly #lease: number;
  readonly #timeToNotice: number;
  #timer: NodeJS.Timeout | undefined;

  /** Extends the hold first, since a slow grant has already used up part of its lease. */
  static async start(hold: Hold, lease: number, killAfter: number): Promise<LeaseWatch> {
    const [countable, sentAt] = [Math.min(lease, LONGEST_TIMER), performance.now()];
    await hold.extend(countable);
    return new LeaseWatch(hold, countable, killAfter, sentAt);
  }

  private constructor(
    private readonly hold: Hold,
    lease: number,
    killAfter: number,
    renewedAt: number,
  ) {
    this.#lease = lease;
    this.#timeToNotice = this.#lease * (1 - CLOCK_DRIFT) - Math.min(killAfter, this.#lease * LONGEST_NOTICE);
    const lost = hold.signal;
    lost.throwIfAborted();
    lost.addEventListener('abort', () => {
      if (this.mustStop.aborted) this.#kill.abort();
      this.#stop.abort(lost.reason);
      this.close();
    });
    this.#countFrom(renewedAt);
    this.#renew().catch(() => {}); // Only `close` rejects it.
  }

  /** Aborts, with the error to report, when the lock is lost or its lease is about to run out. */
  get mustStop(): AbortSignal {
    return this.#stop.signal;
  }

  /** Aborts when the notice is over, and the next holder can come in. */
  get mustKill(): AbortSignal {
    return this.#kill.signal;
  }

  close(): void {
    this.#closing.abort();
    clearTimeout(this.#timer);
  }

  async #renew(): Promise<void> {
    const { signal } = this.#closing;
    for (;;) {
      await sleep(this.#lease * RENEWAL_INTERVAL, undefined, { signal, ref: false });
      const sentAt = performance.now();
      await this.hold.extend(this.#lease).then(
        () => signal.aborted || this.#countFrom(sentAt),
        () => {}, // The timer runs on.
      );
    }
  }

  #countFrom(renewedAt: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(
      () =>
        this.#stop.abort(
          new CliError('LOCK_LOST', 'Stopped the command: its lock could not be renewed in time.'),
        ),
      Math.max(renewedAt + this.#timeToNotice - performance.now(), 0),
    ).unref();
  }
}
