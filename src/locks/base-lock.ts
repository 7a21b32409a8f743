import type { Engine } from '../core/engine.js';
import { type Claim, currentFlow, type Flow, mark, startTracking, stopTracking } from '../core/flow.js';
import { GrantHold } from '../core/grant-hold.js';
import { type BaseHold, type Hold, type HoldWatcher, whileHolding } from '../core/hold.js';
import {
  checkTerms,
  type LockOptions,
  optionsAndCallback,
  SCOPED,
  type Terms,
  TRY_ONCE,
  WAIT_FOR_EVER,
} from '../core/options.js';
import { type LockLostError, LockNotHeldError, LockTimeoutError } from '../errors.js';
import type { Inspection, RLock } from './rlock.js';

/** How long flows are still followed after a refusal, so that a loop that tries again is recognized. */
const RETRY_WINDOW = 250;

class LockClaim implements Claim {
  hold: BaseHold | undefined;
  /** The object that refused it, until the same flow tries that object again. */
  refusedBy: object | undefined;
  pending = true;

  get over(): boolean {
    return !this.pending && (this.hold?.over ?? true);
  }
}

/** The methods of every lock object, and the rule for whose hold `unlock()` releases. */
export abstract class BaseLock<H extends Hold = Hold> implements RLock<H>, HoldWatcher {
  /** Live holds that `lock()` and `tryLock()` took through this object. */
  private taken: BaseHold[] | undefined;
  /** Flows that this object refused or whose hold was lost. Any of them may yet call `unlock()`. */
  private doubts = 0;
  private lastLoss: LockLostError | undefined;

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
    for (let frame = currentFlow(); frame; frame = frame.parent) {
      const { hold } = frame.claim;
      if (!hold || hold.state === 'released' || !hold.isOf(this.engine, this.id)) continue;
      if (hold.error === this.lastLoss) this.lastLoss = undefined;
      return hold.unlock();
    }
    const hold = this.holdOfUnknownCaller();
    if (hold) return hold.unlock();
    const error = this.lastLoss ?? new LockNotHeldError(this.name);
    this.lastLoss = undefined;
    return Promise.reject(error);
  }

  isHeldByCurrentThread(): boolean {
    return this.getHoldCount() > 0;
  }

  getHoldCount(): number {
    const holds = new Set<BaseHold>();
    for (let frame = currentFlow(); frame; frame = frame.parent) {
      const outer = frame.claim.hold;
      const hold = outer?.isOf(this.engine, this.id) ? outer : outer?.find(this.engine, this.id);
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

  ended(hold: BaseHold, error?: LockLostError): void {
    const taken = this.taken!;
    if (taken.at(-1) === hold) taken.pop();
    else taken.splice(taken.indexOf(hold), 1);
    if (!error) return;
    this.doubts++;
    this.lastLoss = error;
  }

  /** The promise is marked, which makes whoever continues from it the owner. */
  private claim(options: LockOptions | undefined, defaults: Terms): Promise<H | null> {
    const claim = new LockClaim();
    const flow = currentFlow();
    const promise = new Promise<H | null>((resolve, reject) => {
      const refuse = (): void => {
        claim.pending = false;
        if (!defaults.scoped) {
          claim.refusedBy = this;
          this.doubts++;
        }
        stopTracking(defaults.scoped ? 0 : RETRY_WINDOW);
      };
      const fail = (error: unknown): void => {
        refuse();
        reject(error);
      };
      if (this.doubts > 0) this.forgive(flow);
      startTracking();
      let terms: Terms;
      try {
        terms = checkTerms(options, defaults);
      } catch (error) {
        return fail(error);
      }
      const settle = (hold: BaseHold | boolean): void => {
        if (typeof hold === 'boolean') {
          if (defaults !== TRY_ONCE) return fail(new LockTimeoutError(this.name, terms.waitTime));
          refuse();
          return resolve(null);
        }
        claim.pending = false;
        claim.hold = hold;
        if (!defaults.scoped) this.remember(hold);
        stopTracking();
        resolve(hold as Hold as H);
      };
      this.take(terms, flow, settle, fail);
    });
    mark(promise, claim);
    return promise;
  }

  private remember(hold: BaseHold): void {
    hold.watcher = this;
    if (this.taken) this.taken.push(hold);
    else this.taken = [hold];
  }

  /** A flow that tries again has moved on from its refusal or its lapsed lease. */
  private forgive(flow: Flow): void {
    for (let frame = flow; frame; frame = frame.parent) {
      const { claim } = frame;
      const { hold } = claim;
      if (claim instanceof LockClaim && claim.refusedBy === this) claim.refusedBy = undefined;
      else if (hold?.watcher === this && hold.error && hold.over) hold.watcher = undefined;
      else continue;
      if (--this.doubts === 0) this.lastLoss = undefined;
      return;
    }
  }

  /**
   * The caller is no owner, but a helper or an earlier callback may have taken the lock for it through this
   * very object. That is believed only where no other flow has a reason to call `unlock()`.
   */
  private holdOfUnknownCaller(): BaseHold | undefined {
    const { taken, doubts } = this;
    if (!taken || doubts > 0) return undefined;
    // One reader's hold can stand in for another's only if all are renewed alike.
    const isReader = (hold: BaseHold): boolean => hold.subject.kind === 'read';
    const expires = (hold: BaseHold): boolean => hold instanceof GrantHold && hold.renewUntil < Infinity;
    return taken.length > 1 && isReader(taken[0]!) && taken.some(expires) ? undefined : taken.at(-1);
  }
}
