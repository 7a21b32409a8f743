import { LockTimeoutError } from '../errors.js';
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
} from '../options.js';
import { currentFlow, mark } from '../ownership/flow.js';
import type { Composite } from '../waiting/coordinator.js';
import type { LeasedPrimitive } from '../waiting/primitive.js';
import type { Services } from '../waiting/services.js';
import type { Outcome } from '../waiting/waiter.js';
import { Ledger, LockClaim } from './ledger.js';
import type { Inspection, LockState, RLock } from './rlock.js';

export type LockPrimitive = LeasedPrimitive & LockState;
type LockTarget = LockPrimitive | (Composite & Omit<LockState, 'location'> & { readonly id: string });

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
  readonly #ledger = new Ledger();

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

  async withLock<T>(
    first: LockOptions | undefined | ((hold: H) => T),
    second?: (hold: H) => T,
  ): Promise<Awaited<T>> {
    const [options, fn] = optionsAndCallback<LockOptions, (hold: H) => T>(first, second);
    const hold = (await this.#acquire(options, SCOPED, (state) => state))!;
    return await whileHolding(hold, () => fn(handleOf(hold)));
  }

  unlock(): Promise<void> {
    const hold = this.#ledger.holdToRelease(currentFlow(), this.#target.id);
    return hold ? hold.release() : Promise.reject(this.#ledger.refusal(this.name));
  }

  isHeldByCurrentThread(): boolean {
    return this.getHoldCount() > 0;
  }

  getHoldCount(): number {
    const { id } = this.#target;
    const holds = new Set<HoldState>();
    for (let frame = currentFlow(); frame; frame = frame.parent) {
      const hold = (frame.claim.hold as HoldState | undefined)?.find(id);
      hold?.verify();
      if (hold?.state === 'held') holds.add(hold);
    }
    return holds.size;
  }

  inspect(): Promise<Inspection | null> {
    return this.#target.inspect();
  }

  forceUnlock(): Promise<boolean> {
    return this.#target.forceUnlock();
  }

  async isLocked(): Promise<boolean> {
    return (await this.inspect()) !== null;
  }

  async remainTimeToLive(): Promise<number> {
    return (await this.inspect())?.ttl ?? -2;
  }

  /** The promise is marked, which makes whoever continues from it the owner. */
  #acquire<T>(
    options: LockOptions | undefined,
    defaults: Terms,
    give: (hold: HoldState) => T,
  ): Promise<T | null> {
    const flow = currentFlow();
    const claim = new LockClaim(defaults.scoped ? undefined : this.#ledger, flow);
    const promise = new Promise<T | null>((resolve, reject) => {
      const fail = (error: unknown): void => {
        claim.refuse();
        reject(error);
      };
      let terms: Terms;
      try {
        terms = options === undefined ? defaults : checkTerms(options, defaults);
      } catch (error) {
        return fail(error);
      }
      if (!this.#reentrant) terms = { ...terms, reentrant: false };
      const settle = (hold: Outcome): void => {
        if (typeof hold !== 'boolean') {
          claim.grant(hold);
          return resolve(give(hold));
        }
        if (defaults !== TRY_ONCE) return fail(new LockTimeoutError(this.name, terms.waitTime));
        claim.refuse();
        resolve(null);
      };
      this.#services.coordinator.acquire(this.#target, terms, flow, settle, fail);
    });
    mark(promise, claim);
    return promise;
  }
}

function handleOf<H extends Hold>(hold: HoldState): H {
  return hold.handle as H;
}
