import type { Engine } from '../core/engine.js';
import { currentFlow, type Flow, mark } from '../ownership/flow.js';
import { type BaseHold, type Hold, whileHolding } from '../core/hold.js';
import {
  checkTerms,
  type LockOptions,
  optionsAndCallback,
  SCOPED,
  type Terms,
  TRY_ONCE,
  WAIT_FOR_EVER,
} from '../options.js';
import { LockTimeoutError } from '../errors.js';
import { Ledger, LockClaim } from './ledger.js';
import type { Inspection, RLock } from './rlock.js';

/** The methods of every lock object. */
export abstract class BaseLock<H extends Hold = Hold> implements RLock<H> {
  private readonly ledger = new Ledger();

  abstract readonly name: string;
  abstract readonly engine: Engine;
  abstract readonly id: string;
  abstract inspect(): Promise<Inspection | null>;
  abstract forceUnlock(): Promise<boolean>;
  /** Calls back exactly once, with false if it stayed busy. */
  abstract take(
    terms: Terms,
    flow: Flow,
    onOutcome: (hold: BaseHold | boolean) => void,
    onError: (error: unknown) => void,
  ): void;

  lock(options?: LockOptions): Promise<H> {
    return this.claim(options, WAIT_FOR_EVER) as Promise<H>;
  }

  tryLock(options?: LockOptions): Promise<H | null> {
    return this.claim(options, TRY_ONCE);
  }

  async withLock<T>(
    first: LockOptions | undefined | ((hold: H) => T),
    second?: (hold: H) => T,
  ): Promise<Awaited<T>> {
    const [options, fn] = optionsAndCallback<LockOptions, (hold: H) => T>(first, second);
    const hold = (await this.claim(options, SCOPED))!;
    return await whileHolding(hold as Hold as BaseHold, () => fn(hold));
  }

  unlock(): Promise<void> {
    const hold = this.ledger.holdToRelease(currentFlow(), this);
    return hold ? hold.unlock() : Promise.reject(this.ledger.refusal(this.name));
  }

  isHeldByCurrentThread(): boolean {
    return this.getHoldCount() > 0;
  }

  getHoldCount(): number {
    const holds = new Set<BaseHold>();
    for (let frame = currentFlow(); frame; frame = frame.parent) {
      const outer = frame.claim.hold;
      const hold = outer?.isOf(this) ? outer : outer?.find(this.engine, this.id);
      hold?.verify();
      if (hold?.state === 'held') holds.add(hold);
    }
    return holds.size;
  }

  async isLocked(): Promise<boolean> {
    return (await this.inspect()) !== null;
  }

  async remainTimeToLive(): Promise<number> {
    return (await this.inspect())?.ttl ?? -2;
  }

  /** The promise is marked, which makes whoever continues from it the owner. */
  private claim(options: LockOptions | undefined, defaults: Terms): Promise<H | null> {
    const flow = currentFlow();
    // What `withLock` takes is never `unlock()`'s business, so it stays out of the ledger.
    const claim = new LockClaim(defaults.scoped ? undefined : this.ledger, flow);
    const promise = new Promise<H | null>((resolve, reject) => {
      const fail = (error: unknown): void => {
        claim.refuse();
        reject(error);
      };
      let terms: Terms;
      try {
        terms = checkTerms(options, defaults);
      } catch (error) {
        return fail(error);
      }
      const settle = (hold: BaseHold | boolean): void => {
        if (typeof hold !== 'boolean') {
          claim.grant(hold);
          return resolve(hold as Hold as H);
        }
        if (defaults !== TRY_ONCE) return fail(new LockTimeoutError(this.name, terms.waitTime));
        claim.refuse();
        resolve(null);
      };
      this.take(terms, flow, settle, fail);
    });
    mark(promise, claim);
    return promise;
  }
}
