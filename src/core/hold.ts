import type { LockLostError } from '../errors.js';
import type { Engine } from './engine.js';
import { type Claim, currentFlow, type Flow, runIn, withClaim } from '../ownership/flow.js';
import type { GrantHold } from './grant-hold.js';
import { checkFunction, checkLease, type Duration } from '../options.js';
import type { Subject } from './reporter.js';

/** One acquisition of a lock. */
export interface Hold extends AsyncDisposable {
  /** Aborts with a `LockLostError` when the lock is lost, before its lease can let anyone else in. */
  readonly signal: AbortSignal;
  /** Releases from anywhere. Rejects with `LockLostError` if the lock was lost. A second call does nothing. */
  unlock(): Promise<void>;
  /** Makes the lease last at least `leaseTime` from now. It never shortens it. */
  extend(leaseTime: Duration): Promise<void>;
  /** Runs `fn` as the holder, so that it can re-enter. */
  run<T>(fn: () => T): T;
}

/** Lock objects with the same engine and id are the same lock. */
export interface LockIdentity {
  readonly engine: Engine;
  readonly id: string;
}

export interface HoldWatcher {
  /** The hold was released or, with an error, lost. */
  ended(hold: BaseHold, error?: LockLostError): void;
}

/** The life of any hold: its state, its signal and its events. */
export abstract class BaseHold implements Hold, Claim {
  /** A hold has lapsed when its holder let a fixed lease run out, which is no fault. */
  state: 'held' | 'lost' | 'lapsed' | 'released' = 'held';
  error: LockLostError | undefined;
  watcher: HoldWatcher | undefined;
  /** Whether it emits events. Re-entries and a MultiLock's members do not. */
  announced = false;
  private controller: AbortController | undefined;

  constructor(
    readonly engine: Engine,
    readonly acquiredAt: number,
  ) {}

  abstract readonly subject: Subject;
  /** No re-entry into it is live. */
  abstract readonly innermost: boolean;
  /** Reads the clock, and loses the hold if its deadline has passed. */
  abstract verify(): void;
  /** This hold or a member of it, if that is on the given lock. */
  abstract find(engine: Engine, id: string): GrantHold | undefined;
  abstract isOf(lock: LockIdentity): boolean;
  abstract prolong(leaseTime: number): Promise<void>;
  /** Ends a good hold. Reports an error if it turns out to have been lost. */
  protected abstract letGo(done: (error?: LockLostError) => void): void;
  /** Clears up after a lost hold. */
  protected abstract forget(): void;

  get hold(): BaseHold {
    return this;
  }

  get over(): boolean {
    return this.state === 'released' || this.state === 'lapsed';
  }

  get signal(): AbortSignal {
    this.verify();
    this.controller ??= new AbortController();
    if (this.error) this.controller.abort(this.error);
    return this.controller.signal;
  }

  unlock(): Promise<void> {
    return new Promise((resolve, reject) => this.release((error) => (error ? reject(error) : resolve())));
  }

  release(done: (error?: LockLostError) => void): void {
    this.verify();
    const { state } = this;
    if (state === 'released') return done();
    this.state = 'released';
    if (state !== 'held') {
      this.forget();
      return done(this.error);
    }
    this.watcher?.ended(this);
    this.letGo((error) => {
      if (error) this.tell(error, false);
      else if (this.announced) this.engine.reporter.released(this.subject, this.acquiredAt);
      done(error);
    });
  }

  async extend(leaseTime: Duration): Promise<void> {
    const lease = checkLease(leaseTime, 'leaseTime');
    this.verify();
    if (!this.error) await this.prolong(lease);
    if (this.error) throw this.error;
  }

  run<T>(fn: () => T): T {
    return runIn(withClaim(currentFlow(), this), checkFunction(fn, 'The callback'));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.unlock();
  }

  /** Only marks it. `reportLoss` runs the application's listeners, once everything else is in order. */
  lose(error: LockLostError, lapsed: boolean): void {
    this.state = lapsed ? 'lapsed' : 'lost';
    this.error = error;
  }

  reportLoss(): void {
    const lapsed = this.state === 'lapsed';
    this.watcher?.ended(this, this.error);
    this.tell(this.error!, lapsed);
  }

  private tell(error: LockLostError, expected: boolean): void {
    this.error = error;
    runIn(undefined, () => this.controller?.abort(error));
    if (this.announced) this.engine.reporter.lost(this.subject, this.acquiredAt, error, expected);
  }
}

/** The innermost hold of `flow` on a lock, unless it has been released or has lapsed. */
export function findHold(flow: Flow, engine: Engine, id: string): GrantHold | undefined {
  if (!flow || !engine.mayBeHeld(id)) return undefined;
  for (let frame: Flow = flow; frame; frame = frame.parent) {
    const hold = frame.claim.hold?.find(engine, id);
    hold?.verify();
    if (hold && !hold.over) return hold;
  }
  return undefined;
}

/**
 * The innermost hold of the calling flow, or undefined. It is how a decorated method reaches its `signal`.
 */
export function currentHold(): Hold | undefined {
  for (let frame = currentFlow(); frame; frame = frame.parent) {
    const { hold } = frame.claim;
    if (hold && !hold.over) return hold;
  }
  return undefined;
}

/** Runs `fn` and always releases. `fn`'s own error comes before the news of a loss. */
export async function whileHolding<T>(hold: BaseHold, fn: () => T): Promise<Awaited<T>> {
  let result: Awaited<T>;
  try {
    result = await fn();
  } catch (error) {
    await hold.unlock().catch(() => undefined);
    throw error;
  }
  await hold.unlock();
  // `fn` may have released a lost hold itself, and swallowed the error.
  if (hold.error) throw hold.error;
  return result;
}
