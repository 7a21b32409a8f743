import { LockTimeoutError } from '../../errors.js';
import { type LeaseContext, LeaseHandle } from '../../leases/hold.js';
import { whileHolding } from '../../leases/scope.js';
import {
  checkCount,
  checkTerms,
  LOCK_OPTIONS,
  type LockOptions,
  optionsAndCallback,
  SCOPED,
  type Terms,
  TRY_ONCE,
  WAIT_FOR_EVER,
  WAIT_OPTIONS,
  type WaitOptions,
} from '../../options.js';
import { tagged } from '../../redis/keys.js';
import { ADD, DRAIN } from './operations.js';
import { PermitCounter, type SemaphoreOptions, type SemaphoreServices } from './permit-counter.js';
import { LeasedPermits, UnownedPermits } from './permits.js';
import { countUnreleased } from './unreleased.js';

const WITH_PERMIT_OPTIONS = [...LOCK_OPTIONS, 'permits'];

/** Options of {@link Semaphore.withPermit}. */
export interface WithPermitOptions extends LockOptions {
  /** How many to take. The default is 1. */
  permits?: number;
}

/**
 * A count of permits, shared by all processes. As in Java, `acquire` and `release` move a count that nobody
 * owns, so a crash between them loses the permits. `withPermit` does not.
 */
export class Semaphore {
  /** The name, without `keyPrefix`. */
  readonly name: string;
  readonly #counter: PermitCounter;

  /** @internal */
  constructor(services: SemaphoreServices, name: string, options: SemaphoreOptions) {
    this.name = name;
    this.#counter = new PermitCounter(services, name, (key) => `latchwork_leases:${tagged(key)}`, options);
  }

  /** Sets the count unless the semaphore exists, and tells whether it did. */
  trySetPermits(permits: number): Promise<boolean> {
    return this.#counter.trySet(permits);
  }

  /** Takes all of `permits` at once. Waits for ever, or rejects with `LockTimeoutError` after `waitTime`. */
  async acquire(permits = 1, options?: WaitOptions): Promise<void> {
    const terms = checkTerms(options, WAIT_FOR_EVER, WAIT_OPTIONS);
    if (!(await this.#take(permits, terms))) throw new LockTimeoutError(this.name, terms.waitTime);
  }

  /** Gives false if there are too few for all of `waitTime`, which is 0 by default. */
  async tryAcquire(permits = 1, options?: WaitOptions): Promise<boolean> {
    return await this.#take(permits, checkTerms(options, TRY_ONCE, WAIT_OPTIONS));
  }

  /** Adds to the count, whether or not the caller took any. */
  async release(permits = 1): Promise<void> {
    if (checkCount(permits, 'permits') === 0) return;
    const counter = this.#counter;
    const { coordinator, shutdown } = counter.services;
    // The `permits` option is left out: setting the semaphore up first would count these permits twice.
    const send = (kept: number): Promise<number> => counter.change(ADD, [String(permits), String(kept)], '');
    try {
      await coordinator.releasePermits(counter.id, permits, send);
    } finally {
      countUnreleased(shutdown, counter.id, -permits);
    }
  }

  /** Runs `fn` with a leased, renewed permit, which comes back even if the process dies. */
  withPermit<T>(fn: (context: LeaseContext) => T): Promise<Awaited<T>>;
  /** The same, with options. */
  withPermit<T>(
    options: WithPermitOptions | undefined,
    fn: (context: LeaseContext) => T,
  ): Promise<Awaited<T>>;
  async withPermit<T>(
    first: WithPermitOptions | undefined | ((context: LeaseContext) => T),
    second?: (context: LeaseContext) => T,
  ): Promise<Awaited<T>> {
    const [options, fn] = optionsAndCallback<WithPermitOptions, (context: LeaseContext) => T>(first, second);
    const terms = checkTerms(options, SCOPED, WITH_PERMIT_OPTIONS);
    const count = options?.permits === undefined ? 1 : checkCount(options.permits, 'permits');
    if (count === 0) throw new RangeError('permits must be at least 1');
    const hold = await new LeasedPermits(this.#counter, count).hold(terms);
    return await whileHolding(hold, () => fn(new LeaseHandle(hold)));
  }

  /** The free permits: 0 if there is no semaphore, and less than that if it was shrunk while in use. */
  availablePermits(): Promise<number> {
    return this.#counter.available();
  }

  /** Grows the semaphore or, as in Redisson, shrinks it with a negative number. */
  async addPermits(change: number): Promise<void> {
    await this.#counter.resize(ADD, [String(checkCount(change, 'permits', { signed: true })), '0']);
  }

  /** Takes all free permits, and tells how many they were. */
  drainPermits(): Promise<number> {
    return this.#counter.change(DRAIN);
  }

  /** Removes it from Redis, leased permits too, and tells whether it existed. */
  delete(): Promise<boolean> {
    return this.#counter.delete();
  }

  async #take(permits: number, terms: Terms): Promise<boolean> {
    if (typeof permits === 'object')
      throw new TypeError('The number of permits comes first: acquire(1, options)');
    if (checkCount(permits, 'permits') === 0) return true;
    const counter = this.#counter;
    const { coordinator, shutdown } = counter.services;
    if (!(await coordinator.request(new UnownedPermits(counter, permits), terms))) return false;
    countUnreleased(shutdown, counter.id, permits);
    return true;
  }
}
