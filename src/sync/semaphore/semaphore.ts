import { type LeaseContext, LeaseHandle } from '../../leases/hold.js';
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
  labelled,
} from '../../options.js';
import { ADD, AVAILABLE, DRAIN, RELEASE, TOTAL } from './operations.js';
import { PermitCounter, type SemaphoreOptions, type SemaphoreServices } from './permit-counter.js';
import { LeasedPermits, UnownedPermits } from './permits.js';
import { withPermits } from './with-permits.js';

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
    this.#counter = new PermitCounter(services, name, 'unowned', options);
  }

  /** Sets the count unless the semaphore exists, and tells whether it did. */
  trySetPermits(permits: number): Promise<boolean> {
    return this.#counter.trySet(permits);
  }

  /** Takes all of `permits` at once. Waits for ever, or rejects with `LockTimeoutError` after `waitTime`. */
  async acquire(permits = 1, options?: WaitOptions): Promise<void> {
    const terms = checkTerms(options, WAIT_FOR_EVER, WAIT_OPTIONS);
    if (!(await this.#take(permits, terms))) throw await this.#counter.timeoutError(terms.waitTime);
  }

  /** Gives false if there are too few for all of `waitTime`, which is 0 by default. */
  async tryAcquire(permits = 1, options?: WaitOptions): Promise<boolean> {
    return await this.#take(permits, checkTerms(options, TRY_ONCE, WAIT_OPTIONS));
  }

  /** Adds to the count, whether or not the caller took any, unless it took them from a semaphore since lost. */
  async release(permits = 1): Promise<void> {
    if (checkCount(permits, 'permits') === 0) return;
    const counter = this.#counter;
    const { id } = counter;
    counter.declare();
    await counter.memory.unreleased.release(id, permits, ({ added, returned, origin }) => {
      const total = origin && (counter.limit ?? origin.total);
      const args = [String(added), String(returned), origin?.generation ?? '', String(total ?? '')];
      return counter.services.coordinator.releasePermits(id, permits, (kept) =>
        counter.change(RELEASE, String(kept), ...args),
      );
    });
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
    const terms = labelled(checkTerms(options, SCOPED, WITH_PERMIT_OPTIONS), fn);
    const count = options?.permits === undefined ? 1 : checkCount(options.permits, 'permits');
    if (count === 0) throw new RangeError('permits must be at least 1');
    const permits = new LeasedPermits(this.#counter, count);
    return await withPermits(permits, terms, (hold) => fn(new LeaseHandle(hold)));
  }

  /** Changes the total. Permits that are out stay valid, so the free count may fall below zero. */
  setPermits(permits: number): Promise<void> {
    return this.#counter.set(permits);
  }

  /** The total, free or out. Where none is on record, it is the free and the leased permits. */
  getPermits(): Promise<number> {
    return this.#counter.count(TOTAL);
  }

  /** The free permits: 0 if there is no semaphore, and less than that if it was shrunk while in use. */
  availablePermits(): Promise<number> {
    return this.#counter.count(AVAILABLE);
  }

  /** Grows the semaphore or, as in Redisson, shrinks it with a negative number. */
  async addPermits(change: number): Promise<void> {
    checkCount(change, 'permits', { signed: true });
    this.#counter.declare();
    await this.#counter.resize(ADD, String(change));
  }

  /** Takes all free permits, and tells how many they were. */
  drainPermits(): Promise<number> {
    this.#counter.declare();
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
    const request = new UnownedPermits(counter, permits);
    if (!(await counter.services.coordinator.request(request, terms))) return false;
    counter.memory.unreleased.take(counter.id, permits, request.origin!);
    return true;
  }
}
