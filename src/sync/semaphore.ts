import type { Engine } from '../core/engine.js';
import { whileHolding } from '../core/hold.js';
import { layout } from '../core/layout.js';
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
} from '../options.js';
import type { Traits } from '../core/primitive.js';
import { LockTimeoutError } from '../errors.js';
import { LeasedPermits, UnownedPermits } from './permit-primitives.js';
import { permitScript, PermitStore, type SemaphoreOptions } from './permits.js';

const ADD = permitScript.operation('add', { durable: true, patient: true });
const DRAIN = permitScript.operation('drain', { durable: true });

const LEASED: Traits = { kind: 'semaphore', queue: 'counted', handOver: 'free' };
const WITH_PERMIT_OPTIONS = [...LOCK_OPTIONS, 'permits'];

/** Options of {@link Semaphore.withPermit}. */
export interface WithPermitOptions extends LockOptions {
  /** How many to take. The default is 1. */
  permits?: number;
}

/** What a callback gets that runs under a lease. */
export interface LeaseContext {
  /** Aborts with a `LockLostError` when the lease is lost. */
  readonly signal: AbortSignal;
}

/**
 * A count of permits, shared by all processes. As in Java, `acquire` and `release` move a count that nobody
 * owns, so a crash between them loses the permits. `withPermit` does not.
 */
export class Semaphore {
  /** The name, without `keyPrefix`. */
  readonly name: string;
  private readonly store: PermitStore;

  /** @internal */
  constructor(engine: Engine, name: string, options: SemaphoreOptions) {
    this.name = name;
    this.store = new PermitStore(engine, name, layout.leasedPermits, options);
  }

  /** Sets the count unless the semaphore exists, and tells whether it did. */
  trySetPermits(permits: number): Promise<boolean> {
    return this.store.trySet(permits);
  }

  /** Takes all of `permits` at once. Waits for ever, or rejects with `LockTimeoutError` after `waitTime`. */
  async acquire(permits = 1, options?: WaitOptions): Promise<void> {
    const terms = checkTerms(options, WAIT_FOR_EVER, WAIT_OPTIONS);
    if (!(await this.take(permits, terms))) throw new LockTimeoutError(this.name, terms.waitTime);
  }

  /** Gives false if there are too few for all of `waitTime`, which is 0 by default. */
  async tryAcquire(permits = 1, options?: WaitOptions): Promise<boolean> {
    return await this.take(permits, checkTerms(options, TRY_ONCE, WAIT_OPTIONS));
  }

  /** Adds to the count, whether or not the caller took any. */
  async release(permits = 1): Promise<void> {
    if (checkCount(permits, 'permits') === 0) return;
    const { store } = this;
    const { engine } = store;
    // With the `permits` option, setting the count first would invent these.
    const send = (kept: number): Promise<number> => store.change(ADD, [String(permits), String(kept)], '');
    const room = engine.rooms.sharedRoom(store.id);
    try {
      await (room ? room.handOver(new UnownedPermits(store, permits), 0, send) : send(0));
    } finally {
      engine.permitsOut = Math.max(engine.permitsOut - permits, 0);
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
    const hold = await new LeasedPermits(this.store, LEASED, count).hold(terms);
    return await whileHolding(hold, () => fn(hold));
  }

  /** The free permits: 0 if there is no semaphore, and less than that if it was shrunk while in use. */
  availablePermits(): Promise<number> {
    return this.store.available();
  }

  /** Grows the semaphore or, as in Redisson, shrinks it with a negative number. */
  async addPermits(change: number): Promise<void> {
    await this.store.resize(ADD, [String(checkCount(change, 'permits', { signed: true })), '0']);
  }

  /** Takes all free permits, and tells how many they were. */
  drainPermits(): Promise<number> {
    return this.store.change(DRAIN);
  }

  /** Removes it from Redis, leased permits too, and tells whether it existed. */
  delete(): Promise<boolean> {
    return this.store.delete();
  }

  private async take(permits: number, terms: Terms): Promise<boolean> {
    if (typeof permits === 'object')
      throw new TypeError('The number of permits comes first: acquire(1, options)');
    if (checkCount(permits, 'permits') === 0) return true;
    const { engine } = this.store;
    if (!(await engine.request(new UnownedPermits(this.store, permits), terms))) return false;
    engine.permitsOut += permits;
    return true;
  }
}
