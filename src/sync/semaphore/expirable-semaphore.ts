import { LockNotHeldError } from '../../errors.js';
import type { GrantHold } from '../../leases/grant.js';
import { whileHolding } from '../../leases/scope.js';
import {
  checkCount,
  checkTerms,
  type LockOptions,
  optionsAndCallback,
  SCOPED,
  TRY_ONCE,
  WAIT_FOR_EVER,
} from '../../options.js';
import { tagged } from '../../redis/keys.js';
import { ACQUIRED, REVOKE, SET } from './operations.js';
import { PermitCounter, type SemaphoreOptions, type SemaphoreServices } from './permit-counter.js';
import { ExpirablePermit, grantsWithKnownId, type Permit, PermitHandle } from './permit.js';

/** A semaphore whose every permit has an id and a lease, so that none is lost to a crash. */
export class PermitExpirableSemaphore {
  /** The name, without `keyPrefix`. */
  readonly name: string;
  readonly #counter: PermitCounter;
  readonly #permit: ExpirablePermit;

  /** @internal */
  constructor(services: SemaphoreServices, name: string, options: SemaphoreOptions) {
    this.name = name;
    this.#counter = new PermitCounter(services, name, (key) => `${tagged(key)}:timeout`, options);
    this.#permit = new ExpirablePermit(this.#counter);
  }

  /** Waits for ever, or rejects with `LockTimeoutError`. The permit is renewed unless it has a `leaseTime`. */
  async acquire(options?: LockOptions): Promise<Permit> {
    return new PermitHandle(await this.#permit.hold(checkTerms(options, WAIT_FOR_EVER)));
  }

  /** Gives null if there is none for all of `waitTime`, which is 0 by default. */
  async tryAcquire(options?: LockOptions): Promise<Permit | null> {
    const hold = await this.#counter.services.coordinator.request(
      this.#permit,
      checkTerms(options, TRY_ONCE),
    );
    return hold ? new PermitHandle(hold as GrantHold) : null;
  }

  /** Releases any process's permit. Rejects with `LockNotHeldError` if it is unknown or has expired. */
  async release(id: string): Promise<void> {
    if (typeof id !== 'string' || !/^[\da-f]{32}$/i.test(id)) {
      throw new TypeError("A permit's id must be a string of 32 hex digits");
    }
    const counter = this.#counter;
    const owner = Buffer.from(id, 'hex').toString('latin1');
    const own = counter.services.grants.of(counter.id)?.find((grant) => grant.owner === owner);
    if (own) {
      grantsWithKnownId.add(own);
      return await own.holds[0]!.release();
    }
    if ((await counter.change(REVOKE, [id])) === 0) throw new LockNotHeldError(this.name);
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
    const hold = await this.#permit.hold(checkTerms(options, SCOPED));
    return await whileHolding(hold, () => fn(new PermitHandle(hold)));
  }

  /** Sets the total unless the semaphore exists, and tells whether it did. */
  trySetPermits(permits: number): Promise<boolean> {
    return this.#counter.trySet(permits);
  }

  /** Changes the total. Permits that are out stay valid, so the free count may fall below zero. */
  async setPermits(permits: number): Promise<void> {
    await this.#counter.resize(SET, [String(checkCount(permits, 'permits'))]);
  }

  /** The free permits: 0 if there is no semaphore. */
  availablePermits(): Promise<number> {
    return this.#counter.available();
  }

  /** The permits that are out. */
  acquiredPermits(): Promise<number> {
    return this.#counter.ask(ACQUIRED);
  }

  /** Removes it from Redis, so that its holders lose their permits, and tells whether it existed. */
  delete(): Promise<boolean> {
    return this.#counter.delete();
  }
}
