import type { Hold, HoldState } from '../leases/hold.js';
import { whileHolding } from '../leases/scope.js';
import {
  checkTerms,
  type LockOptions,
  optionsAndCallback,
  SCOPED,
  type Terms,
  TRY_ONCE,
  WAIT_FOR_EVER,
  labelled,
} from '../options.js';
import { checkCanTrack, Claim, holdCount, sealed, unlockOwn } from '../ownership/index.js';
import type { Composite } from '../waiting/coordinator.js';
import type { LeasedPrimitive } from '../waiting/primitive.js';
import type { Services } from '../waiting/services.js';
import type { Outcome } from '../waiting/waiter.js';
import type { Inspection, LockState, RLock } from './rlock.js';
import { failWithTimeout, type TimedOut } from './timeout.js';

export type LockPrimitive = LeasedPrimitive & LockState;
type LockTarget = LockPrimitive | (Composite & Pick<LockState, 'inspect' | 'forceUnlock'> & TimedOut);

/** What a lock object is made of. */
export interface LockParts<Target = LockTarget> {
  readonly services: Services;
  readonly target: Target;
  readonly reentrant: boolean;
}

/** For building a composite from the user's locks. Undefined if `value` is no lock. */
export let partsOf: (value: unknown) => LockParts | undefined;

/** The user's object for every kind of lock. */
export class Lock<H extends Hold = Hold> implements RLock<H> {
  readonly #services: Services;
  readonly #target: LockTarget;
  readonly #reentrant: boolean;

  static {
    partsOf = (value) =>
      value instanceof Lock
        ? { services: value.#services, target: value.#target, reentrant: value.#reentrant }
        : undefined;
  }

  constructor(services: Services, target: LockTarget, reentrant: boolean) {
    this.#services = services;
    this.#target = target;
    this.#reentrant = reentrant;
  }

  get name(): string {
    return this.#target.name;
  }

  lock(options?: LockOptions): Promise<H> {
    return this.#acquire(options, WAIT_FOR_EVER, handleOf<H>) as Promise<H>;
  }

  tryLock(options?: LockOptions): Promise<H | null> {
    return this.#acquire(options, TRY_ONCE, handleOf<H>);
  }

  withLock<T>(
    first: LockOptions | undefined | ((hold: H) => T),
    second?: (hold: H) => T,
  ): Promise<Awaited<T>> {
    try {
      const [options, fn] = optionsAndCallback<LockOptions, (hold: H) => T>(first, second);
      const acquisition = this.#acquire(options, SCOPED, itself, fn) as Promise<HoldState>;
      return sealed(whileHolding(acquisition, (hold) => fn(handleOf(hold))));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  unlock(): Promise<void> {
    try {
      checkCanTrack('lock.unlock()');
    } catch (error) {
      return Promise.reject(error);
    }
    return unlockOwn(this.#target);
  }

  isHeldByCurrentThread(): boolean {
    return this.getHoldCount() > 0;
  }

  getHoldCount(): number {
    checkCanTrack('Asking whether the caller holds a lock');
    return holdCount(this.#target);
  }

  inspect(): Promise<Inspection | null> {
    return this.#target.inspect(true);
  }

  forceUnlock(): Promise<boolean> {
    return this.#target.forceUnlock();
  }

  async isLocked(): Promise<boolean> {
    return (await this.#target.inspect(false)) !== null;
  }

  async remainTimeToLive(): Promise<number> {
    return (await this.#target.inspect(false))?.ttl ?? -2;
  }

  #acquire<T>(
    options: LockOptions | undefined,
    defaults: Terms,
    give: (hold: HoldState) => T,
    callback?: (hold: H) => unknown,
  ): Promise<T | null> {
    return new Claim<T | null>(this.#target, callback, (claim) => {
      let terms = options === undefined ? defaults : checkTerms(options, defaults);
      if (callback) terms = labelled(terms, callback);
      if (this.#reentrant) checkCanTrack('A reentrant lock');
      else terms = { ...terms, reentrant: false };
      const settle = (hold: Outcome): void => {
        if (typeof hold !== 'boolean') claim.grant(hold, give(hold));
        else if (defaults === TRY_ONCE) claim.refuse(null);
        else failWithTimeout(claim, this.#target, terms.waitTime);
      };
      this.#services.coordinator.acquire(this.#target, terms, claim.flow, settle, (error) =>
        claim.fail(error),
      );
    }).promise;
  }
}

function itself(hold: HoldState): HoldState {
  return hold;
}

function handleOf<H extends Hold>(hold: HoldState): H {
  return hold.handle as H;
}
