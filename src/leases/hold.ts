import { LockLostError, LockNotHeldError, quote } from '../errors.js';
import { checkFunction, checkLease, checkOptions, type Duration } from '../options.js';
import { type Holding, outsideAnyFlow, runAsHolder } from '../ownership/index.js';
import { BACKGROUND, type Context } from '../util/context.js';
import type { Reporter, Subject } from './reporter.js';

/** What a callback gets that runs under a lease. */
export interface LeaseContext {
  /** Aborts with a `LockLostError` when the hold is lost, before its lease can let anyone else in. */
  readonly signal: AbortSignal;
  /** Makes the lease last at least `leaseTime` from now. It never shortens it. */
  extend(leaseTime: Duration): Promise<void>;
}

/** Options of {@link Hold.transfer}. */
export interface TransferOptions {
  /** How long the lock stays taken if nobody adopts the ticket. */
  leaseTime: Duration;
}

/** One acquisition of a lock. */
export interface Hold extends LeaseContext, AsyncDisposable {
  /** Releases from anywhere. Rejects with `LockLostError` if the lock was lost. A second call does nothing. */
  unlock(): Promise<void>;
  /** The same as `unlock()`. */
  release(): Promise<void>;
  /** Runs `fn` as the holder, so that what it waits for can re-enter. */
  run<T>(fn: () => T): T;
  /**
   * Ends this hold at once, but leaves the lock taken, and gives a ticket for {@link Client.adopt}. It is for a
   * plain, fair or fenced lock that is held once. If Redis fails it, the hold is lost.
   */
  transfer(options: TransferOptions): Promise<string>;
}

/** Called when a release has ended, with an error if the hold turned out to be lost. */
export type OnReleased = (error?: LockLostError) => void;

export interface HoldWatcher {
  /** The hold was released or, with an error, lost. */
  ended(hold: HoldState, error?: LockLostError): void;
}

/** The inside of any hold: its state, its signal and its events. */
export abstract class HoldState implements Holding {
  /** A hold has lapsed when its holder let a fixed lease run out, which is no fault. */
  state: 'held' | 'lost' | 'lapsed' | 'released' = 'held';
  error: LockLostError | undefined = undefined;
  watcher: HoldWatcher | undefined = undefined;
  takenBy: Holding['takenBy'] = undefined;
  beforeRelease: Holding['beforeRelease'] = undefined;
  /** Whether it emits events. A re-entry does not, nor does a hold that is part of another. */
  announced = false;
  /** The async context of the call that took it. Its events fire there. */
  context: Context = BACKGROUND;
  private controller: AbortController | undefined = undefined;
  private knownHandle: Hold | undefined = undefined;

  constructor(
    private readonly reporter: Reporter,
    readonly subject: Subject & { readonly id: string },
    readonly acquiredAt: number,
  ) {}

  /** No exclusive re-entry into it is live. */
  abstract readonly innermost: boolean;
  /** Reads the clock, and loses the hold if its deadline has passed. */
  abstract verify(): void;
  /** This hold or a part of it, if that is on the lock `id`. */
  abstract find(id: string): HoldState | undefined;
  abstract prolong(leaseTime: number): Promise<void>;
  /** After `beginRelease`: hands over or releases its grants. */
  abstract finishRelease(done: OnReleased): void;
  /** Marks it as released and sends the transfer, or else does nothing, if it cannot be transferred. */
  protected beginTransfer?(lease: number): Promise<string> | undefined;
  /** Cleans up after a lost hold, once its holder has stopped. */
  protected abstract discard(): void;

  get over(): boolean {
    return this.state === 'released' || this.state === 'lapsed';
  }

  /** The user's object. */
  get handle(): Hold {
    return (this.knownHandle ??= this.createHandle());
  }

  get signal(): AbortSignal {
    this.verify();
    this.controller ??= new AbortController();
    if (this.error) this.controller.abort(this.error);
    return this.controller.signal;
  }

  /** From now on it emits events. */
  announce(context: Context): void {
    this.announced = true;
    this.context = context;
  }

  release(): Promise<void> {
    // First, so that ownership need not record the promise below when this was the flow's last hold.
    const was = this.beginRelease();
    return new Promise((resolve, reject) => {
      if (was === 'released') return resolve();
      if (was !== 'held') return reject(this.error);
      this.finishRelease((error) => {
        if (error) {
          this.signalLoss(error, false);
          return reject(error);
        }
        if (this.announced) this.reporter.released(this.subject, this.acquiredAt, this.context);
        resolve();
      });
    });
  }

  /** Marks it as released, and gives its state before. If that is 'held', `finishRelease` must follow. */
  beginRelease(): HoldState['state'] {
    this.beforeRelease?.();
    this.verify();
    const { state } = this;
    this.state = 'released';
    if (state === 'held') this.watcher?.ended(this);
    else if (state !== 'released') this.discard();
    return state;
  }

  async extend(leaseTime: Duration): Promise<void> {
    const lease = checkLease(leaseTime, 'leaseTime');
    this.verify();
    if (!this.error) await this.prolong(lease);
    if (this.error) throw this.error;
  }

  async transfer(options: TransferOptions): Promise<string> {
    checkOptions(options, ['leaseTime']);
    const lease = checkLease(options.leaseTime, 'leaseTime');
    const { name } = this.subject;
    this.verify();
    if (this.state !== 'held') throw this.error ?? new LockNotHeldError(name);
    const ticket = this.beginTransfer?.(lease);
    if (!ticket) {
      throw new TypeError(
        `The hold on ${quote(name)} cannot be transferred: only a plain, fair or fenced lock can, when held once`,
      );
    }
    return await ticket.catch((error: unknown) => {
      this.signalLoss(
        error instanceof LockLostError ? error : new LockLostError(name, 'its transfer failed', error),
        false,
      );
      throw error;
    });
  }

  /** Only marks it. `reportLoss` runs the application's listeners, once everything else is in order. */
  lose(error: LockLostError, lapsed: boolean): void {
    this.state = lapsed ? 'lapsed' : 'lost';
    this.error = error;
  }

  reportLoss(): void {
    const lapsed = this.state === 'lapsed';
    this.watcher?.ended(this, this.error);
    this.signalLoss(this.error!, lapsed);
  }

  protected createHandle(): Hold {
    return new HoldHandle(this);
  }

  private signalLoss(error: LockLostError, expected: boolean): void {
    this.error = error;
    this.context.runInAsyncScope(() => outsideAnyFlow(() => this.controller?.abort(error)));
    if (this.announced) this.reporter.lost(this.subject, this.acquiredAt, error, expected, this.context);
  }
}

export class LeaseHandle implements LeaseContext {
  readonly #hold: HoldState;

  constructor(hold: HoldState) {
    this.#hold = hold;
  }

  get signal(): AbortSignal {
    return this.#hold.signal;
  }

  extend(leaseTime: Duration): Promise<void> {
    return this.#hold.extend(leaseTime);
  }
}

export class HoldHandle extends LeaseHandle implements Hold {
  readonly #hold: HoldState;

  constructor(hold: HoldState) {
    super(hold);
    this.#hold = hold;
  }

  unlock(): Promise<void> {
    return this.#hold.release();
  }

  release(): Promise<void> {
    return this.#hold.release();
  }

  run<T>(fn: () => T): T {
    return runAsHolder(this.#hold, checkFunction(fn, 'The callback'));
  }

  transfer(options: TransferOptions): Promise<string> {
    return this.#hold.transfer(options);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#hold.release();
  }
}
