import { LockNotHeldError, quote } from '../../errors.js';
import type { Grant, GrantHold } from '../../leases/grant.js';
import {
  checkCount,
  checkLease,
  checkTerms,
  type Duration,
  type LockOptions,
  optionsAndCallback,
  SCOPED,
  type Terms,
  TRY_ONCE,
  WAIT_FOR_EVER,
  labelled,
} from '../../options.js';
import { continueWithPermits } from '../../ownership/index.js';
import { ACQUIRED, AVAILABLE, LEASE_TIME, PROLONG, REVOKE, TOTAL } from './operations.js';
import { PermitCounter, type SemaphoreOptions, type SemaphoreServices } from './permit-counter.js';
import { ExpirablePermit, type Permit, PermitHandle } from './permit.js';
import { SeveralPermits } from './several-permits.js';
import { withPermits } from './with-permits.js';

/** One script writes all of their leases. */
const MAX_AT_ONCE = 1000;
/** Java marks a permit that never expires with a deadline some 29,000 years away. */
const ENDLESS = 9e14;

function checkId(id: unknown): string {
  if (typeof id === 'string' && /^[\da-f]{32}$/i.test(id)) return id;
  throw new TypeError("A permit's id must be a string of 32 hex digits");
}

/** A semaphore whose every permit has an id and a lease, so that none is lost to a crash. */
export class PermitExpirableSemaphore {
  /** The name, without `keyPrefix`. */
  readonly name: string;
  readonly #counter: PermitCounter;

  /** @internal */
  constructor(services: SemaphoreServices, name: string, options: SemaphoreOptions) {
    this.name = name;
    this.#counter = new PermitCounter(services, name, 'expirable', options);
  }

  /** Waits for ever, or rejects with `LockTimeoutError`. The permit is renewed unless it has a `leaseTime`. */
  acquire(options?: LockOptions): Promise<Permit>;
  /** Takes from 1 to 1,000 permits at once, and none until it can have them all. */
  acquire(permits: number, options?: LockOptions): Promise<Permit[]>;
  acquire(first?: number | LockOptions, second?: LockOptions): Promise<Permit | Permit[] | null> {
    return this.#acquire(first, second, WAIT_FOR_EVER);
  }

  /** Gives null if there is none for all of `waitTime`, which is 0 by default. */
  tryAcquire(options?: LockOptions): Promise<Permit | null>;
  /** The same for several permits at once. */
  tryAcquire(permits: number, options?: LockOptions): Promise<Permit[] | null>;
  tryAcquire(first?: number | LockOptions, second?: LockOptions): Promise<Permit | Permit[] | null> {
    return this.#acquire(first, second, TRY_ONCE);
  }

  /** Releases any process's permit. Rejects with `LockNotHeldError` if it is unknown or has expired. */
  async release(id: string): Promise<void> {
    const own = this.#ownGrant(checkId(id));
    if (own) return await own.holds[0]!.release();
    if ((await this.#counter.change(REVOKE, id)) === 0) throw new LockNotHeldError(this.name);
  }

  /** Runs `fn` with a permit, and always releases it. */
  withPermit<T>(fn: (permit: Permit) => T): Promise<Awaited<T>>;
  /** The same, with options. */
  withPermit<T>(options: LockOptions | undefined, fn: (permit: Permit) => T): Promise<Awaited<T>>;
  async withPermit<T>(
    first: LockOptions | undefined | ((permit: Permit) => T),
    second?: (permit: Permit) => T,
  ): Promise<Awaited<T>> {
    const [options, fn] = optionsAndCallback<LockOptions, (permit: Permit) => T>(first, second);
    const terms = labelled(checkTerms(options, SCOPED), fn);
    return await withPermits(new ExpirablePermit(this.#counter), terms, (hold) => fn(new PermitHandle(hold)));
  }

  /**
   * Makes any process's permit last `leaseTime` from now, or gives false if it is unknown or has expired. Rejects
   * with a `RangeError` if that would shorten the lease, since its holder would not know.
   */
  async updateLeaseTime(id: string, leaseTime: Duration): Promise<boolean> {
    const lease = checkLease(leaseTime, 'leaseTime');
    const reply = await this.#counter.change(PROLONG, checkId(id), String(lease));
    if (reply < 0) {
      throw new RangeError(
        `That permit of ${quote(this.name)} has more than ${lease} ms left, and its holder relies on them. ` +
          'Acquire it with a shorter leaseTime, or release it.',
      );
    }
    await this.#ownGrant(id)?.extend(lease);
    return reply > 0;
  }

  /** The milliseconds left of any process's permit, or null if it is unknown or has expired. */
  async getLeaseTime(id: string): Promise<number | null> {
    const left = await this.#counter.ask(LEASE_TIME, checkId(id));
    return left > ENDLESS ? Infinity : left || null;
  }

  /** Sets the total unless the semaphore exists, and tells whether it did. */
  trySetPermits(permits: number): Promise<boolean> {
    return this.#counter.trySet(permits);
  }

  /** Changes the total. Permits that are out stay valid, so the free count may fall below zero. */
  setPermits(permits: number): Promise<void> {
    return this.#counter.set(permits);
  }

  /** The total, free or out: 0 if there is no semaphore. */
  getPermits(): Promise<number> {
    return this.#counter.count(TOTAL);
  }

  /** The free permits: 0 if there is no semaphore. */
  availablePermits(): Promise<number> {
    return this.#counter.count(AVAILABLE);
  }

  /** The permits that are out. */
  acquiredPermits(): Promise<number> {
    return this.#counter.count(ACQUIRED);
  }

  /** Removes it from Redis, so that its holders lose their permits, and tells whether it existed. */
  delete(): Promise<boolean> {
    return this.#counter.delete();
  }

  #acquire(
    first: number | LockOptions | undefined,
    second: LockOptions | undefined,
    defaults: Terms,
  ): Promise<Permit | Permit[] | null> {
    return continueWithPermits(this.#counter.id, async (held) => {
      const isCount = typeof first === 'number';
      const terms = checkTerms(isCount ? second : first, defaults);
      const holds = await this.#take(isCount ? first : 1, terms);
      if (!holds && defaults === TRY_ONCE) return null;
      if (!holds) throw await this.#counter.timeoutError(terms.waitTime);
      held.push(...holds);
      return isCount ? holds.map((hold) => new PermitHandle(hold)) : new PermitHandle(holds[0]!);
    });
  }

  async #take(permits: number, terms: Terms): Promise<GrantHold[] | null> {
    const counter = this.#counter;
    if (checkCount(permits, 'permits') === 0 || permits > MAX_AT_ONCE) {
      throw new RangeError(`permits must be from 1 to ${MAX_AT_ONCE}, not ${permits}`);
    }
    if (permits > 1) return await new SeveralPermits(counter, permits).take(terms);
    const hold = await counter.services.coordinator.request(new ExpirablePermit(counter), terms);
    return hold ? [hold as GrantHold] : null;
  }

  #ownGrant(id: string): Grant | undefined {
    const owner = Buffer.from(id, 'hex').toString('latin1');
    const counter = this.#counter;
    const grant = counter.services.grants.of(counter.id)?.find((each) => each.owner === owner);
    (grant?.primitive as ExpirablePermit | undefined)?.reveal(grant!.holds[0]!);
    return grant;
  }
}
