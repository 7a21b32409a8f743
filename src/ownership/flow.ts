// The two records that ownership keeps, which refer to each other: flows, and a step for each promise in one.
//
// Node has no threads, so locks are owned by flows. A flow is the code that continues after awaiting a lock,
// with all that it calls. It is stored as the list of the claims under which that code runs.

/** A lock object. */
export interface LockRef {
  /** Equal for objects that re-enter each other's holds. It is only compared. */
  readonly id: string;
  readonly name: string;
}

/** What ownership needs to know of a hold. */
export interface Holding {
  /** A hold has lapsed when its holder let a fixed lease run out, which is no fault. */
  readonly state: 'held' | 'lost' | 'lapsed' | 'released';
  /** Released or lapsed. */
  readonly over: boolean;
  /** No exclusive re-entry into it is live. */
  readonly innermost: boolean;
  /** How it was taken, for messages. Ownership sets it. */
  takenBy: { describe(): string } | undefined;
  /** If ownership has set it, the hold calls it as a release begins. It may lose the hold. */
  beforeRelease: (() => void) | undefined;
  /** Brings `state` up to date. */
  verify(): void;
  /** Itself or, if it is made of several holds, the part that is on the lock `id`. */
  find(id: string): Holding | undefined;
  release(): Promise<void>;
}

/** What a flow remembers: a call of `lock()`, `hold.run`, `client.bind` or `client.detach`. */
export interface Entry {
  readonly hold: Holding | undefined;
  /** It stands for a semaphore's permits, which are held. */
  readonly hasPermits?: boolean;
  /** Flows may forget it. */
  readonly over: boolean;
}

/** Follows one piece of code from await to await. */
export interface Holder {
  /** The promise at which it is suspended, or undefined once it has returned. */
  at: Step | undefined;
}

/** A flow's entries, innermost first. Branches share the frames from before they parted. */
export class Frame {
  /** The code that the entry belongs to. The rest of the flow counts only while this waits for it. */
  holder: Holder | undefined = undefined;
  /** Called when the flow has run, since the holder may then be waiting for something else. */
  observers: Set<() => void> | undefined = undefined;

  constructor(
    readonly entry: Entry,
    public parent: Flow,
    /** How many more frames may go on top before the finished ones below are swept out. */
    readonly untilSweep: number,
  ) {}
}

export type Flow = Frame | undefined;

const SWEEP_INTERVAL = 8;

/** Unlinks finished entries, for every flow that shares them, and counts the rest. */
function sweep(top: Frame): number {
  let count = 0;
  for (let frame: Flow = top; frame; frame = frame.parent, count++) {
    while (frame.parent?.entry.over) frame.parent = frame.parent.parent;
  }
  return count;
}

/** The flow without the finished entries at its top. */
export function livePart(flow: Flow): Flow {
  while (flow?.entry.over) flow = flow.parent;
  return flow;
}

export function withEntry(flow: Flow, entry: Entry): Frame {
  const parent = livePart(flow);
  const untilSweep = !parent
    ? SWEEP_INTERVAL
    : parent.untilSweep > 0
      ? parent.untilSweep - 1
      : SWEEP_INTERVAL + sweep(parent);
  return new Frame(entry, parent, untilSweep);
}

/** The innermost hold of `flow` on the lock `id`, unless it is over. The flow need not be the holder. */
export function holdIn(flow: Flow, id: string): Holding | undefined {
  for (let frame = flow; frame; frame = frame.parent) {
    const hold = frame.entry.hold?.find(id);
    hold?.verify();
    if (hold && !hold.over) return hold;
  }
  return undefined;
}

/** Whether `flow` runs under any hold. It need not be the holder. */
export function holdsAnything(flow: Flow): boolean {
  for (let frame = flow; frame; frame = frame.parent) {
    if (frame.entry.hold?.state === 'held' || frame.entry.hasPermits) return true;
  }
  return false;
}

// What is known of the promises that are made under a lock. The hooks show which promise a continuation
// subscribes to, but not which continuation will settle the promise of an async function or of `new Promise`.
// So each promise has a list of tasks: the work that began inside it, any of which may be what settles it.

/** How likely a task is to settle the promise that it began in. Lower is likelier. */
export const Tier = {
  /** An `await` or a `then` of the promise's own code. */
  own: 0,
  /** A call that was not subscribed to as it began: a worker, or something that was fired and forgotten. */
  loose: 1,
  /** What a call left running when it returned, or what a function started before its latest `await`. */
  leftBehind: 2,
} as const;
export type Tier = (typeof Tier)[keyof typeof Tier];

/** A position that no step has. */
export const NOWHERE = 2 ** 30 - 1;

/** How a promise must be settled if a guess about it was right. See backstop.ts. */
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
  /** `end`, or that of a promise around it if that comes first. */
  limit = NOWHERE;
  /** It is the library's own, so its `end` is exact, and nothing waits for it unless it has subscribed. */
  sealed = false;
  /** For the promise of a `lock()`: in how many queues it waits to re-enter. */
  queued = 0;

  /** The promise that it began in. */
  scope: Step | undefined = undefined;
  /** Set while it is one of its scope's tasks. */
  tier: Tier | undefined = undefined;
  /** Orders tasks by when they were added to a scope. */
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
  /** Its tasks of this tier were all found waiting to re-enter, so they may enter one by one without a new search. */
  trusted: Tier | undefined = undefined;

  /** The number of the latest re-entry whose code led to it. See backstop.ts. */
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
  addTask(task: Step, tier: Tier, next?: Step): void {
    task.leaveScope();
    task.scope = this;
    task.tier = tier;
    task.since = ++tasksAdded;
    task.next = next;
    task.previous = next ? next.previous : this.lastTask;
    if (task.previous) task.previous.next = task;
    else this.firstTask = task;
    if (next) next.previous = task;
    else this.lastTask = task;
    if (this.trusted !== undefined && tier < this.trusted) this.trusted = undefined;
  }

  /** Stops being a task. `scope` stays, for whatever it leaves behind. */
  leaveScope(): void {
    if (this.tier === undefined) return;
    const { previous, next } = this;
    if (previous) previous.next = next;
    else this.scope!.firstTask = next;
    if (next) next.previous = previous;
    else this.scope!.lastTask = previous;
    this.tier = this.previous = this.next = undefined;
  }

  /** The nearest enclosing promise that is still pending. */
  pendingScope(): Step | undefined {
    let { scope } = this;
    while (scope?.settled) scope = scope.scope;
    return scope;
  }
}

export function worse(a: Tier, b: Tier): Tier {
  return a > b ? a : b;
}
