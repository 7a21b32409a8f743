// No rule can be exact: to the hooks, `const p = sleep(40); void audit(); await p` looks like a promise that
// `audit` will resolve. So every guess is checked afterwards. Re-entries are numbered, and the number travels
// to all the code that one leads to. If code without it settles the promise, the holder was not waiting.
import { AsyncResource, executionAsyncId } from 'node:async_hooks';
import type { Guess } from './awaited.js';
import type { Job } from './job.js';
import { type Expectation, Rank, type Step } from './step.js';
import { causedJobs } from './tracking.js';

/** A call that has been let in. */
export interface Reentry {
  /** It is still inside. */
  isLive(): boolean;
  /** Ends the hold, because two flows may have been inside it. */
  onMistake(): void;
}

let reentries = 0;

export function latestCause(): number {
  return reentries;
}

/** The promise must be settled by code that the re-entry led to. */
class CausedBy implements Expectation {
  /** The async ids of the timers and requests that its tasks started last, whose callbacks count too. */
  callbacks: [after: number, before: number] = [0, 0];

  constructor(
    readonly cause: number,
    readonly rank: Rank,
    private readonly reentry: Reentry,
  ) {}

  onSettled(cause: number): void {
    const id = executionAsyncId();
    if (cause < this.cause && !(id > this.callbacks[0] && id < this.callbacks[1])) this.reentry.onMistake();
  }
}

/** A race that is lost, or a `Promise.all` that fails, must not leave its member inside. */
class Outlasts implements Expectation {
  constructor(
    private readonly member: Step,
    private readonly reentry: Reentry,
  ) {}

  onSettled(): void {
    if (!this.member.ran && this.reentry.isLive()) this.reentry.onMistake();
  }
}

/** Numbers a re-entry, and has each guess that admitted it checked. `guesses` start at the holder. */
export function expectConfirmation(call: Step, guesses: Guess[], proven: boolean, reentry: Reentry): void {
  const cause = (call.cause = ++reentries);
  guesses.forEach(({ scope, task }, at) => {
    const rank = task.rank ?? Rank.own;
    if (task.group === scope && scope.hasManyMembers) {
      // Another member may well be the one that settles it.
      scope.cause = cause;
      scope.expectation = new Outlasts(task, reentry);
      return;
    }
    const isNew = proven && scope.trusted !== rank;
    if (isNew) scope.trusted = rank;
    // Nobody is waiting for a worker's own promise.
    if (guesses[at - 1]?.task === scope && !scope.isContinuation) return;
    const earlier = scope.expectation instanceof CausedBy ? scope.expectation : undefined;
    // The task that was preferred to this one has ended, and did not settle the promise.
    if (earlier?.rank === Rank.own && rank === Rank.loose && task.cause < earlier.cause) reentry.onMistake();
    if (isNew || !earlier) scope.expectation = new CausedBy(cause, rank, reentry);
  });
}

function nextAsyncId(): number {
  return new AsyncResource('latchwork', { requireManualDestroy: true }).asyncId();
}

let idAtBegin = 0;

function expectationAround({ step, cause }: Job): CausedBy | undefined {
  const { scope } = step;
  const expectation = scope?.expectation ?? scope?.scope?.expectation;
  return expectation instanceof CausedBy && cause >= expectation.cause ? expectation : undefined;
}

causedJobs.begin = (job) => {
  idAtBegin = expectationAround(job) ? nextAsyncId() : 0;
};

causedJobs.end = (job) => {
  const expectation = idAtBegin > 0 && expectationAround(job);
  if (!expectation) return;
  const id = nextAsyncId();
  if (id > idAtBegin + 1) expectation.callbacks = [idAtBegin, id];
};
