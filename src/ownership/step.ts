// What is known of the promises that are made under a lock. The hooks show which promise a continuation
// subscribes to, but not which continuation will settle the promise of an async function or of `new Promise`.
// So each promise has a list of tasks: the work that began inside it, any of which may be what settles it.
import type { Flow, Holder } from './flow.js';

/** How likely a task is to settle the promise that it began in. Lower is likelier. */
export const Rank = {
  /** An `await` or a `then` of the promise's own code. */
  own: 0,
  /** A call that was not subscribed to as it began: a worker, or something that was fired and forgotten. */
  loose: 1,
  /** What a call left running when it returned, or what a function started before its latest `await`. */
  leftBehind: 2,
} as const;
export type Rank = (typeof Rank)[keyof typeof Rank];

/** A position that no step has. */
export const NOWHERE = 2 ** 30 - 1;

/** The backstop's expectation of how a promise will be settled. */
export interface Expectation {
  /** The cause of a task that has only just run, and so may be what resolved it with another promise. */
  readonly recentCause?: number;
  /** `cause` is that of the code that settles it. */
  onSettled(step: Step, cause: number): void;
}

let tasksAdded = 0;

/** One promise. */
export class Step {
  settled = false;
  /** Its continuation has been called, or it has been resolved with another promise. */
  ran = false;
  /** For a continuation: the promise that it subscribes to. */
  source: Step | undefined = undefined;
  subscribers: Step[] | undefined = undefined;
  /** The holder that is suspended here, and the one whose own code made this continuation. */
  holder: Holder | undefined = undefined;
  author: Holder | undefined = undefined;
  /** It continues from the promise of a `lock()`, so its code becomes a holder. */
  startsHolder = false;

  /** The job that made it, and its index among that job's steps. */
  job = 0;
  index = 0;
  /** The index in the same job of its first subscriber, and of the first step that is surely not inside it. */
  subscribedAt = NOWHERE;
  end = NOWHERE;
  /** The same, or the end of a promise around it if that comes first. */
  limit = NOWHERE;
  /** It is the library's own, so its extent is exact and only a subscriber waits for it. */
  sealed = false;
  /** For the promise of a `lock()`: in how many queues it waits to re-enter. */
  queued = 0;

  /** The promise that it began in. */
  scope: Step | undefined = undefined;
  /** Set while it is one of its scope's tasks. */
  rank: Rank | undefined = undefined;
  since = 0;
  previous: Step | undefined = undefined;
  next: Step | undefined = undefined;
  /** It is in the middle of a chain of `then`s, for which the last one stands. */
  chained = false;
  /** The `Promise.all`, `race` or the like whose subscription it seems to be. */
  group: Step | undefined = undefined;
  hasManyMembers = false;

  firstTask: Step | undefined = undefined;
  lastTask: Step | undefined = undefined;
  /** The rank whose tasks were found to have nothing to do but re-enter. */
  trusted: Rank | undefined = undefined;

  /** The number of the latest re-entry that led to it. */
  cause = 0;
  expectation: Expectation | undefined = undefined;

  constructor(
    public flow: Flow,
    public isContinuation: boolean,
  ) {}

  subscribeTo(source: Step): void {
    this.source = source;
    if (source.settled) return;
    if (source.subscribers) source.subscribers.push(this);
    else source.subscribers = [this];
  }

  unsubscribe(): void {
    const { source } = this;
    this.source = undefined;
    if (!source?.subscribers) return;
    source.subscribers.splice(source.subscribers.lastIndexOf(this), 1);
    if (source.subscribers.length === 0) source.subscribers = undefined;
  }

  /** Makes `task` one of its tasks: just before `next`, or last. */
  addTask(task: Step, rank: Rank, next?: Step): void {
    task.leaveScope();
    task.scope = this;
    task.rank = rank;
    task.since = ++tasksAdded;
    task.next = next;
    task.previous = next ? next.previous : this.lastTask;
    if (task.previous) task.previous.next = task;
    else this.firstTask = task;
    if (next) next.previous = task;
    else this.lastTask = task;
    if (this.trusted !== undefined && rank < this.trusted) this.trusted = undefined;
  }

  /** Stops being a task. `scope` stays, for whatever it leaves behind. */
  leaveScope(): void {
    if (this.rank === undefined) return;
    const { previous, next } = this;
    if (previous) previous.next = next;
    else this.scope!.firstTask = next;
    if (next) next.previous = previous;
    else this.scope!.lastTask = previous;
    this.rank = this.previous = this.next = undefined;
  }

  /** The nearest enclosing promise that is still pending. */
  pendingScope(): Step | undefined {
    let { scope } = this;
    while (scope?.settled) scope = scope.scope;
    return scope;
  }
}

export function worse(a: Rank, b: Rank): Rank {
  return a > b ? a : b;
}
