import { latestCause } from './backstop.js';
import {
  type Entry,
  type Flow,
  type Frame,
  type Holding,
  type LockRef,
  type Step,
  withEntry,
} from './flow.js';
import { SelfWait, type SelfWaitListener } from './self-wait.js';
import {
  currentFlow,
  currentJob,
  mark,
  NativePromise,
  startTracking,
  stepOf,
  stopTracking,
} from './tracking.js';
import { DETACHED } from './overrides.js';

/** One call of `lock`, `tryLock` or `withLock`. Whoever continues from its promise becomes the holder. */
export class Claim<Result = unknown> implements Entry {
  hold: Holding | undefined = undefined;
  /** The caller's flow with this claim on top, for whatever works on its behalf. */
  readonly flow: Frame;
  readonly promise: Promise<Result>;
  /** Its promise's step, if it was made under a lock. */
  readonly step: Step | undefined;
  private pending = true;
  /** The caller is still on the stack, so its call site can be captured. */
  private calling = true;
  private selfWait: SelfWait | undefined = undefined;
  private resolve!: (result: Result) => void;
  private reject!: (error: unknown) => void;

  /** `callback` is `withLock`'s. `start` begins the acquisition, and ends it with one of the methods below. */
  constructor(
    readonly lock: LockRef,
    readonly callback: ((...args: never[]) => unknown) | undefined,
    start: (claim: Claim<Result>) => void,
  ) {
    startTracking();
    this.flow = withEntry(currentFlow(), this);
    this.promise = new NativePromise<Result>((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
    this.step = stepOf(this.promise);
    if (this.step) seal(this.step);
    mark(this.promise, this);
    try {
      start(this);
    } catch (error) {
      this.fail(error);
    }
    this.calling = false;
  }

  /** The claim on whose behalf `flow` acquires. */
  static of(flow: Flow): Claim | undefined {
    return flow?.entry instanceof Claim ? flow.entry : undefined;
  }

  get over(): boolean {
    return !this.pending && (this.hold?.over ?? true);
  }

  get refused(): boolean {
    return !this.pending && !this.hold;
  }

  grant(hold: Holding, result: Result): void {
    this.hold = hold;
    hold.takenBy = this;
    this.finish();
    this.resolve(result);
  }

  refuse(result: Result): void {
    this.finish();
    this.resolve(result);
  }

  fail(error: unknown): void {
    this.finish();
    this.reject(error);
  }

  /** The same client has `blocker`, so this may be a re-entry that was not recognized. */
  waitsBehind(blocker: Holding, name: string, listener: SelfWaitListener): void {
    if (!this.calling || this.selfWait) return;
    for (let frame = this.flow.parent; frame; frame = frame.parent) if (frame.entry === DETACHED) return;
    this.selfWait = new SelfWait(blocker, name, listener);
  }

  /** What to tell a caller whose whole wait was behind one hold of its own client. */
  explainTimeout(): string | undefined {
    return this.selfWait?.explain();
  }

  describe(): string {
    return this.callback ? `withLock(${this.callback.name || 'an anonymous callback'})` : 'lock()';
  }

  private finish(): void {
    if (!this.pending) return;
    this.pending = false;
    this.selfWait?.stop();
    // A pool's worker that was refused may be the last to finish and so settle the pool's promise. The backstop
    // must not take that for the holder going on without the workers that got in.
    if (this.step && !this.hold) this.step.cause = latestCause();
    stopTracking();
  }
}

function seal(step: Step): void {
  step.sealed = true;
  step.end = currentJob()!.size;
}

/**
 * Declares that `promise` comes from an async function of the library's own that has just been called. It is
 * then never mistaken for a worker of some other promise.
 */
export function sealed<T>(promise: Promise<T>): Promise<T> {
  const step = stepOf(promise);
  if (step) seal(step);
  return promise;
}
