// No rule can be exact: to the hooks, `const p = sleep(40); void audit(); await p` looks like a promise that
// `audit` will resolve. So every guess is checked afterwards. Re-entries are numbered, and the number travels
// to all the code that one leads to. If code without it settles the promise, the holder was not waiting.
import { AsyncResource, executionAsyncId } from 'node:async_hooks';
import { nextTick, queueMicrotask, setImmediate } from '../util/time.js';
import { type Guess, Search } from './awaited.js';
import { type Expectation, type Holder, type Holding, Tier, type Step } from './flow.js';
import type { Job } from './job.js';
import { causedJobs } from './tracking.js';

/** Streams report their end through this many `process.nextTick`s at most. */
const TICKS = 8;

/** A call that has been let in. */
export interface Reentry {
  readonly outer: Holding;
  readonly nested: Holding | undefined;
  readonly holders: readonly Holder[];
  /** Ends the hold, because two flows may have been inside it. */
  lose(): void;
}

let reentries = 0;

export function latestCause(): number {
  return reentries;
}

/** Not inside a promise hook, where the application's listeners must not run, but before the holder goes on. */
function loseSoon(reentry: Reentry): void {
  queueMicrotask(() => reentry.lose());
}

/** The promise must be settled by code that the re-entry led to. */
class CausedBy implements Expectation {
  /** The async ids of the timers and requests that its tasks started as they ended. Their callbacks count. */
  callbacks = { after: 0, before: 0 };
  private recentTasks = 0;

  constructor(
    readonly cause: number,
    readonly tier: Tier,
    private readonly reentry: Reentry,
  ) {}

  get recentCause(): number {
    return this.recentTasks > 0 ? this.cause : 0;
  }

  /** No hook tells who resolves a promise with another. If this task did, that shows in the next microtask. */
  onTaskRan(): void {
    this.recentTasks++;
    queueMicrotask(() => this.recentTasks--);
  }

  onSettled(step: Step, cause: number): void {
    if (cause >= this.cause) return;
    const id = executionAsyncId();
    if (id > this.callbacks.after && id < this.callbacks.before)
      step.cause = Math.max(step.cause, this.cause);
    else loseSoon(this.reentry);
  }
}

/** When a race ends or a `Promise.all` fails with its member inside, the holder must wait for it again. */
class Outlasts implements Expectation {
  constructor(
    private readonly member: Step,
    private readonly reentry: Reentry,
  ) {}

  onSettled(): void {
    const { outer, nested } = this.reentry;
    const call = this.member.source;
    if (!call || nested?.state !== 'held') return;
    // A pool races its running jobs only to start the next, and is back at once.
    const check = (): void => {
      outer.beforeRelease = undefined;
      if (nested.state !== 'held') return;
      const guesses = new Search().pathTo(this.reentry.holders, call, 'plausible');
      if (!guesses) return this.reentry.lose();
      for (const guess of guesses) if (isMember(guess)) watchGroup(guess, this.reentry);
    };
    outer.beforeRelease = check;
    setImmediate(check);
  }
}

function isMember({ scope, task }: Guess): boolean {
  return task.group === scope && scope.hasManyMembers;
}

function watchGroup({ scope, task }: Guess, reentry: Reentry): void {
  // Another member may well be the one that settles it.
  scope.cause = reentries;
  scope.expectation = new Outlasts(task, reentry);
}

/** Numbers a re-entry, and has each guess that admitted it checked. `guesses` start at the holder. */
export function expectConfirmation(call: Step, guesses: Guess[], proven: boolean, reentry: Reentry): void {
  const cause = (call.cause = ++reentries);
  guesses.forEach((guess, at) => {
    if (isMember(guess)) return watchGroup(guess, reentry);
    const { scope, task } = guess;
    const tier = task.tier ?? Tier.own;
    const isNew = (proven || tier === Tier.leftBehind) && scope.trusted !== tier;
    if (isNew && tier !== Tier.loose) scope.trusted = tier;
    // This is a worker's promise, and only a task of the one around it, so it does not matter who settles it.
    if (guesses[at - 1]?.task === scope && !scope.isContinuation) return;
    const earlier = scope.expectation instanceof CausedBy ? scope.expectation : undefined;
    // The task that was preferred to this one has ended, and did not settle the promise.
    if (earlier?.tier === Tier.own && tier === Tier.loose && task.cause < earlier.cause) loseSoon(reentry);
    if (isNew || !earlier) scope.expectation = new CausedBy(cause, tier, reentry);
  });
}

// Promise hooks do not see callbacks, but Node numbers every timer, tick and request as it is made.
function nextAsyncId(): number {
  return new AsyncResource('latchwork', { requireManualDestroy: true }).asyncId();
}

/** The promise around `job` about which a guess let in the re-entry that led to `job`. */
function guessedScope({ step, cause }: Job): Step | undefined {
  const scope = step.scope?.expectation ? step.scope : step.scope?.scope;
  const expectation = scope?.settled ? undefined : scope?.expectation;
  return expectation instanceof CausedBy && cause >= expectation.cause ? scope : undefined;
}

function extendOverTicks(callbacks: CausedBy['callbacks'], ticks: number): void {
  callbacks.before = nextAsyncId();
  if (ticks > 0) nextTick(extendOverTicks, callbacks, ticks - 1);
}

let idAtBegin = 0;

causedJobs.begin = (job) => {
  idAtBegin = guessedScope(job) ? nextAsyncId() : 0;
};

causedJobs.end = (job) => {
  const scope = idAtBegin > 0 && guessedScope(job);
  if (!scope) return;
  const startedCallbacks = nextAsyncId() > idAtBegin + 1;
  const expectation = scope.expectation as CausedBy;
  expectation.onTaskRan();
  if (!startedCallbacks || job.lastContinuation()) return;
  expectation.callbacks = { after: idAtBegin, before: 0 };
  extendOverTicks(expectation.callbacks, TICKS);
};
