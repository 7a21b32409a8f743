import type { Engine } from '../core/engine.js';
import type { GrantHold } from '../core/grant-hold.js';
import { whileHolding } from '../core/hold.js';
import { layout } from '../core/layout.js';
import {
  checkCount,
  checkTerms,
  type Duration,
  type LockOptions,
  optionsAndCallback,
  SCOPED,
  TRY_ONCE,
  WAIT_FOR_EVER,
} from '../options.js';
import type { Traits } from '../core/primitive.js';
import { LockNotHeldError } from '../errors.js';
import { LeasedPermits } from './permit-primitives.js';
import { permitScript, PermitStore, type SemaphoreOptions } from './permits.js';

const ACQUIRED = permitScript.operation('acquired');
const SET = permitScript.operation('set', { durable: true });
const REVOKE = permitScript.operation('revoke', { durable: true });

const TRAITS: Traits = { kind: 'permit', queue: 'counted', handOver: 'free' };

/** One permit of a {@link PermitExpirableSemaphore}. */
export interface Permit extends AsyncDisposable {
  /** 32 hex digits, with which any process can release it. */
  readonly id: string;
  /** Aborts with a `LockLostError` when the permit is lost, before anyone else can get it. */
  readonly signal: AbortSignal;
  /** Rejects with `LockLostError` if the permit was lost. A second call does nothing. */
  release(): Promise<void>;
  /** Makes the lease last at least `leaseTime` from now. It never shortens it. */
  extend(leaseTime: Duration): Promise<void>;
}

class HeldPermit implements Permit {
  private knownId: string | undefined;

  constructor(private readonly hold: GrantHold) {}

  get id(): string {
    return (this.knownId ??= Buffer.from(this.reveal()).toString('hex'));
  }

  get signal(): AbortSignal {
    return this.hold.signal;
  }

  release(): Promise<void> {
    return this.hold.unlock();
  }

  extend(leaseTime: Duration): Promise<void> {
    return this.hold.extend(leaseTime);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  /** Whoever knows a grant's id can release it, so it must not be, or become, another holder's. */
  private reveal(): string {
    const { grant, state, engine } = this.hold;
    if (state === 'released') return engine.ids.permit();
    grant.transferable = false;
    return grant.owner;
  }
}

/** A semaphore whose every permit has an id and a lease, so that none is lost to a crash. */
export class PermitExpirableSemaphore {
  /** The name, without `keyPrefix`. */
  readonly name: string;
  private readonly store: PermitStore;
  private readonly permits: LeasedPermits;

  /** @internal */
  constructor(engine: Engine, name: string, options: SemaphoreOptions) {
    this.name = name;
    this.store = new PermitStore(engine, name, layout.expirablePermits, options);
    this.permits = new LeasedPermits(this.store, TRAITS, 1);
  }

  /** Waits for ever, or rejects with `LockTimeoutError`. The permit is renewed unless it has a `leaseTime`. */
  async acquire(options?: LockOptions): Promise<Permit> {
    return new HeldPermit(await this.permits.hold(checkTerms(options, WAIT_FOR_EVER)));
  }

  /** Gives null if there is none for all of `waitTime`, which is 0 by default. */
  async tryAcquire(options?: LockOptions): Promise<Permit | null> {
    const hold = await this.store.engine.request(this.permits, checkTerms(options, TRY_ONCE));
    return typeof hold === 'boolean' ? null : new HeldPermit(hold);
  }

  /** Releases any process's permit. Rejects with `LockNotHeldError` if it is unknown or has expired. */
  async release(id: string): Promise<void> {
    if (typeof id !== 'string' || !/^[\da-f]{32}$/i.test(id)) {
      throw new TypeError("A permit's id must be a string of 32 hex digits");
    }
    const { store } = this;
    const owner = Buffer.from(id, 'hex').toString('latin1');
    const own = store.engine.grantsOf(store.id)?.find((grant) => grant.owner === owner);
    if (own) {
      own.transferable = false;
      return await own.holds[0]!.unlock();
    }
    if ((await store.change(REVOKE, [id])) === 0) throw new LockNotHeldError(this.name);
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
    const hold = await this.permits.hold(checkTerms(options, SCOPED));
    return await whileHolding(hold, () => fn(new HeldPermit(hold)));
  }

  /** Sets the total unless the semaphore exists, and tells whether it did. */
  trySetPermits(permits: number): Promise<boolean> {
    return this.store.trySet(permits);
  }

  /** Changes the total. Permits that are out stay valid, so the free count may fall below zero. */
  async setPermits(permits: number): Promise<void> {
    await this.store.resize(SET, [String(checkCount(permits, 'permits'))]);
  }

  /** The free permits: 0 if there is no semaphore. */
  availablePermits(): Promise<number> {
    return this.store.available();
  }

  /** The permits that are out. */
  acquiredPermits(): Promise<number> {
    return this.store.ask(ACQUIRED);
  }

  /** Removes it from Redis, so that its holders lose their permits, and tells whether it existed. */
  delete(): Promise<boolean> {
    return this.store.delete();
  }
}
