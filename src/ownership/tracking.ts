// Carries flows from promise to promise, and records the jobs that run under a lock. AsyncLocalStorage could
// do neither: `enterWith` leaks to the caller, and it cannot tell who waits for whom.
import { promiseHooks } from 'node:v8';
import { setTimeout } from '../util/time.js';
import { holdFinders } from './copies.js';
import { type Entry, type Flow, type Holding, livePart, Step, withEntry } from './flow.js';
import { handUp, Job } from './job.js';

const STEP = Symbol('latchwork.step');
const MARK = Symbol('latchwork.mark');
const MARKED_IN = Symbol('latchwork.markedIn');

interface Tracked extends Promise<unknown> {
  [STEP]?: Step;
  /** Whoever continues from this promise has made this claim. */
  [MARK]?: Entry;
  /** `lock().catch(f)` passes the mark on, but only within this `syncRun`: a later awaiter is no holder. */
  [MARKED_IN]?: number;
}

const resolved = (async () => {})();
/** The hooks see only these, and an application may have replaced the global one. */
export const NativePromise = resolved.constructor as PromiseConstructor;

let current: Flow;
let job: Job | undefined;
/** Numbers each synchronous run of code, under a lock or not. */
let syncRun = 0;
let advanceScheduled = false;
let observed = 0;
let users = 0;
let stopHooks: (() => void) | undefined;
let hasHooks: boolean | undefined;
let stopScheduled = false;

/** The backstop's listeners for jobs that a re-entry has led to. It sets them, since it imports this file. */
export const causedJobs: { begin?: (job: Job) => void; end?: (job: Job) => void } = {};

function onInit(promise: Tracked, parent: Tracked | undefined): void {
  const claim = parent?.[MARK];
  if (claim !== undefined && (parent![MARKED_IN] ?? syncRun) === syncRun)
    return continueClaim(promise, parent!, claim);
  if (livePart(current) !== undefined)
    promise[STEP] = job!.add(current, parent !== undefined, parent?.[STEP]);
}

function continueClaim(promise: Tracked, parent: Tracked, claim: Entry): void {
  const flow = withEntry(current, claim);
  const step = flow.parent ? job!.add(flow, true, parent[STEP]) : new Step(flow, true);
  step.startsHolder = true;
  promise[STEP] = step;
  promise[MARK] = claim;
  promise[MARKED_IN] = syncRun;
  // Only promise callbacks advance `syncRun`, so make sure that one runs before the next timer or I/O callback.
  if (advanceScheduled) return;
  advanceScheduled = true;
  const previous = current;
  current = undefined;
  void resolved.then(onAdvanced);
  current = previous;
}

function onAdvanced(): void {
  advanceScheduled = false;
}

function onBefore(promise: Tracked): void {
  syncRun++;
  const step = promise[STEP];
  if (step === undefined || livePart(step.flow) === undefined) return;
  current = step.flow;
  job = new Job(step);
  if (job.cause > 0) causedJobs.begin?.(job);
}

function onAfter(): void {
  syncRun++;
  if (job !== undefined) endJob();
}

function endJob(): void {
  const ended = job!;
  job = current = undefined;
  if (ended.cause > 0) causedJobs.end?.(ended);
  ended.end();
  if (observed === 0) return;
  for (let frame = ended.flow; frame; frame = frame.parent) frame.observers?.forEach((call) => call());
}

function onSettled(promise: Tracked): void {
  const step = promise[STEP];
  if (step !== undefined) {
    step.settled = true;
    // Its flow too: a loop that locks again and again would otherwise keep all its earlier claims in memory.
    step.subscribers = step.flow = undefined;
    step.expectation?.onSettled(step, job?.cause ?? 0);
    if (job !== undefined && job.cause > step.cause) step.cause = job.cause;
  }
  if (job !== undefined) job.onSettled(step);
  else if (step !== undefined) handUp(step);
}

export function currentFlow(): Flow {
  return current;
}

/** The innermost hold under which the caller runs, whether or not its holder waits for the caller. */
function enclosingHold(): Holding | undefined {
  for (let frame = current; frame; frame = frame.parent) {
    const { hold } = frame.entry;
    if (hold && !hold.over) return hold;
  }
  return undefined;
}

export function currentJob(): Job | undefined {
  return job;
}

export function stepOf(value: unknown): Step | undefined {
  return (value as Tracked | null | undefined)?.[STEP];
}

export function runIn<T>(flow: Flow, fn: () => T): T {
  const previous = current;
  const ownJob = flow !== undefined && job === undefined;
  if (ownJob) job = new Job(new Step(flow, false));
  else if (flow && !livePart(job!.flow)) job!.flow = flow;
  current = flow;
  // A number of its own, so that `fn` and its caller do not become holders through each other's `lock().catch(f)`.
  syncRun++;
  try {
    return fn();
  } finally {
    syncRun++;
    if (ownJob) endJob();
    current = previous;
  }
}

/** Whoever awaits `promise` continues with `claim` in its flow. Undefined takes that back. */
export function mark(promise: unknown, claim: Entry | undefined): void {
  if (claim || (promise as Tracked | null | undefined)?.[MARK]) (promise as Tracked)[MARK] = claim;
}

/** Frames are searched for observers only while there are any. */
export function countObservers(change: number): void {
  observed += change;
}

/** The hooks tax every promise in the process, so they are on only between this and `stopTracking`. */
export function startTracking(): void {
  users++;
  if (stopHooks || hasHooks === false) return;
  try {
    stopHooks = promiseHooks.createHook({
      init: onInit,
      before: onBefore,
      after: onAfter,
      settled: onSettled,
    }) as () => void;
    holdFinders.add(enclosingHold);
  } catch {
    // Bun has the function, but it only throws.
  }
  hasHooks = stopHooks !== undefined;
}

/** Whether this runtime lets flows be followed. */
export function canTrack(): boolean {
  if (hasHooks === undefined) {
    startTracking();
    stopTracking();
  }
  return hasHooks!;
}

/** For what cannot work without knowing who calls it. */
export function checkCanTrack(feature: string): void {
  if (canTrack()) return;
  throw new TypeError(
    `${feature} needs promise hooks, which this runtime lacks. Pass reentrant: false to createClient, ` +
      'and use withLock or the Hold that lock() gives.',
  );
}

export function stopTracking(): void {
  if (--users > 0 || stopScheduled) return;
  stopScheduled = true;
  // Not at once: a loop takes its next lock straight away, and switching the hooks is dear.
  setTimeout(() => {
    stopScheduled = false;
    if (users > 0) return;
    stopHooks?.();
    stopHooks = undefined;
    holdFinders.delete(enclosingHold);
  }, 1).unref();
}
