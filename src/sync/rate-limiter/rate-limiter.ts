import { LockTimeoutError, quote } from '../../errors.js';
import {
  checkCount,
  checkLease,
  checkOptions,
  checkTerms,
  type Duration,
  type Terms,
  TRY_ONCE,
  WAIT_FOR_EVER,
  WAIT_OPTIONS,
  type WaitOptions,
} from '../../options.js';
import type { Coordinator } from '../../waiting/coordinator.js';
import type { Services } from '../../waiting/services.js';
import { Charge } from './charge.js';
import { type Declaration, Limit } from './limit.js';
import { DELETE, SET_RATE, TRY_SET_RATE } from './operations.js';

const OPTIONS = ['rate', 'per'];

/** The limit that a client applies on first use. */
export interface RateLimiterOptions {
  /** The most permits in any window. */
  rate: number;
  /** The length of the window, from 10 ms to a year. */
  per: Duration;
}

/** What {@link RateLimiter.consume} gives. */
export interface Consumption {
  /** Whether the permits were taken. */
  allowed: boolean;
  /** How many more could be taken at that moment. */
  remaining: number;
  /** Milliseconds until the same request can succeed, at the earliest. It is 0 if this one did. */
  retryAfter: number;
}

/**
 * At most `rate` permits in any window of `per`, across all processes and by Redis's clock. A request above
 * the rate, or to a limiter that has none, rejects with a `RangeError`.
 */
export class RateLimiter {
  /** The name, without `keyPrefix`. */
  readonly name: string;
  readonly #coordinator: Coordinator;
  readonly #limit: Limit;
  readonly #declaration: Declaration;

  /** @internal */
  constructor(services: Pick<Services, 'store' | 'coordinator'>, name: string, options?: RateLimiterOptions) {
    if (options !== undefined) checkOptions(options, OPTIONS);
    const [rate, per] = options ? checkRate(options.rate, options.per) : ['', ''];
    this.name = name;
    this.#declaration = { rate, per, applied: !options };
    this.#coordinator = services.coordinator;
    this.#limit = Limit.of(services.store, name);
  }

  /** Sleeps until there is room for all of `permits`, or rejects with `LockTimeoutError` after `waitTime`. */
  async acquire(permits = 1, options?: WaitOptions): Promise<void> {
    const terms = checkTerms(options, WAIT_FOR_EVER, WAIT_OPTIONS);
    if (!(await this.#take(permits, terms)).allowed) throw new LockTimeoutError(this.name, terms.waitTime);
  }

  /** Gives false if there is no room within `waitTime`, which is 0 by default. */
  async tryAcquire(permits = 1, options?: WaitOptions): Promise<boolean> {
    return (await this.#take(permits, checkTerms(options, TRY_ONCE, WAIT_OPTIONS))).allowed;
  }

  /** Takes `permits` if there is room, and never waits for it. A refusal takes nothing. */
  consume(permits = 1): Promise<Consumption> {
    return this.#take(permits, TRY_ONCE);
  }

  /** Sets a limit that never expires, unless there is one, and tells whether it did. */
  async trySetRate(rate: number, per: Duration): Promise<boolean> {
    const isSet = (await this.#limit.change(TRY_SET_RATE, ...checkRate(rate, per))) === 1;
    if (isSet) this.#limit.markApplied(this.#declaration);
    return isSet;
  }

  /** Sets a limit that never expires. What has been taken counts against it. */
  async setRate(rate: number, per: Duration): Promise<void> {
    const changed = this.#limit.change(SET_RATE, ...checkRate(rate, per));
    this.#limit.markApplied(this.#declaration);
    await changed;
  }

  /** The permits for which the window has room now: 0 if there is no limit in Redis or in the options. */
  availablePermits(): Promise<number> {
    return this.#limit.available(this.#declaration);
  }

  /** Removes the limit and the record of what was taken, and tells whether there was one. */
  async delete(): Promise<boolean> {
    return (await this.#limit.change(DELETE)) === 1;
  }

  async #take(permits: number, terms: Terms): Promise<Consumption> {
    if (typeof permits === 'object') {
      throw new TypeError('The number of permits comes first: acquire(1, options)');
    }
    const waits = checkCount(permits, 'permits') > 0 && terms.waitTime > 0;
    const charge = new Charge(this.#limit, this.#declaration, permits, waits);
    const allowed = (await this.#coordinator.request(charge, terms)) === true;
    const { remaining = 0, retryAfter = 0, exceededRate } = charge.share ?? {};
    if (exceededRate === undefined) return { allowed, remaining, retryAfter };
    throw new RangeError(
      exceededRate === 0
        ? `${quote(this.name)} has no rate. Pass { rate, per } to getRateLimiter, or call trySetRate.`
        : `permits must not be above the rate of ${quote(this.name)}, which is ${exceededRate}, not ${permits}`,
    );
  }
}

function checkRate(rate: unknown, per: unknown): [rate: string, per: string] {
  if (checkCount(rate, 'rate') === 0) throw new RangeError('rate must be at least 1');
  return [String(rate), String(checkLease(per, 'per'))];
}
