// Keeps the steps up to date as code runs: who takes a finished continuation's place, and where a holder is.
import { type Flow, livePart, NOWHERE, Tier, Step, worse } from './flow.js';
import { correctAwait, nest } from './nesting.js';

let jobs = 0;
/** Only one job runs at a time, so all share this list. */
const made: Step[] = [];

/** One synchronous run of code under a lock. */
export class Job {
  readonly id = ++jobs;
  /** Once this is over, nothing that the job does matters. */
  flow: Flow;
  /** See `Step.cause`. */
  readonly cause: number;
  /** Its last act was to settle an older promise, as a function does when it returns. */
  private returned = false;
  /** The promises that it has settled, and that still have tasks. */
  private finished: Step[] | undefined = undefined;

  /** `step` is the continuation that runs, or the promise that is being resolved with another. */
  constructor(readonly step: Step) {
    const { source } = step;
    this.flow = step.flow;
    this.cause = step.cause = Math.max(step.cause, source?.cause ?? 0, step.expectation?.recentCause ?? 0);
    if (step.isContinuation && !step.ran && source && !source.settled) correctAwait(step);
    step.trusted = step.source = step.group = undefined;
    step.ran = true;
    if (step.startsHolder) step.flow!.holder = step.holder ??= { at: step };
    step.startsHolder = false;
  }

  /** How many steps it has made. */
  get size(): number {
    return made.length;
  }

  add(flow: Flow, isContinuation: boolean, source: Step | undefined): Step {
    const step = new Step(flow, isContinuation);
    step.job = this.id;
    step.index = made.length;
    step.cause = this.cause;
    if (source) step.subscribeTo(source);
    if (source?.job === this.id && source.subscribedAt === NOWHERE) {
      source.subscribedAt = step.index;
      source.end = Math.min(source.end, step.index);
    }
    made.push(step);
    this.returned = false;
    return step;
  }

  /** `step` is undefined for a promise that was made outside any lock. */
  onSettled(step: Step | undefined): void {
    if (step?.job === this.id) return this.closeBracket(step);
    if (step === this.step) return;
    this.returned = true;
    if (step?.firstTask) (this.finished ??= []).push(step);
    else step?.leaveScope();
  }

  /** Its last continuation, which for an async function is the `await` at which it stops. */
  lastContinuation(from = 0): Step | undefined {
    const last = made.at(-1);
    return last?.isContinuation && last.index >= from ? last : undefined;
  }

  end(): void {
    if (livePart(this.flow)) this.arrange();
    while (made.length > 0) made.pop();
  }

  private arrange(): void {
    const { step } = this;
    if (step.firstTask) onResolvedWithPromise(step, made[0]?.source);
    if (made.length > 0) nest(made, step);
    // A step that ran and is still pending was resolved with a promise, and what it made stays inside it.
    if (step.settled) {
      this.moveHolder();
      this.replaceStep();
    }
    if (this.finished) for (const scope of this.finished) handUp(scope, step);
    if (step.settled) handUp(step);
  }

  private closeBracket(step: Step): void {
    if (step.isContinuation) {
      // `await value` wraps the value in a promise that seems to subscribe to the function's own.
      const { source } = step;
      if (source?.job === this.id && source.end === step.index) source.end = source.subscribedAt = NOWHERE;
      step.unsubscribe();
      step.isContinuation = false;
      step.sealed = true;
    }
    step.end = Math.min(step.end, made.length);
  }

  private moveHolder(): void {
    const { holder } = this.step;
    if (holder?.at !== this.step) return;
    const next = this.returned ? undefined : this.lastContinuation();
    holder.at = next?.holder ? undefined : next;
    if (holder.at) holder.at.holder = holder;
    for (let task = this.step.firstTask; task; task = task.next) {
      if (task.tier === Tier.own) task.author = holder;
    }
  }

  /** The tasks of a continuation that has run take its place. Only the last one can be an `await`. */
  private replaceStep(): void {
    const { step } = this;
    const { scope, tier } = step;
    if (!scope || tier === undefined) return;
    const last = this.lastContinuation();
    if (step.firstTask !== step.lastTask && step.firstTask!.subscribers?.[0] !== last)
      scope.trusted = undefined;
    for (let task = step.firstTask; task; task = step.firstTask) {
      const continues = task.tier !== Tier.own || leadsTo(task, last);
      scope.addTask(task, continues ? worse(task.tier!, tier) : Tier.leftBehind, step);
    }
  }
}

/** `step` has been resolved with another promise, so nothing else that it started will settle it. */
function onResolvedWithPromise(step: Step, returned: Step | undefined): void {
  // A call that returned a promise at once has no `await`, so the last one in its bracket is its caller's.
  const last = step.lastTask!;
  if (step.tier !== undefined && !step.isContinuation && last.tier === Tier.own && last.job === step.job) {
    step.scope!.addTask(last, step.tier, step.next);
  }
  // In `return work()` nothing closed the call's bracket, and all that came after it was in fact inside.
  if (returned?.scope === step && !returned.isContinuation && !returned.ran) {
    while (returned.next) returned.addTask(returned.next, returned.next.tier!);
  }
  for (let task = step.firstTask; task; task = task.next) task.tier = Tier.leftBehind;
}

function leadsTo(task: Step | undefined, last: Step | undefined): boolean {
  while (task?.chained) task = task.subscribers?.[0];
  return task === last;
}

/**
 * Passes the tasks of a settled promise to the one around it. If it was awaited, that is only what it started
 * as it returned: what it started before its last `await`, it had stopped waiting for.
 */
export function handUp(settled: Step, lastAwait?: Step): void {
  const heir = settled.sealed ? undefined : settled.pendingScope();
  const { tier } = settled;
  const keepSince = tier !== undefined ? 0 : lastAwait?.scope === settled ? lastAwait.since : Infinity;
  const place = tier !== undefined && heir === settled.scope ? settled : undefined;
  for (let task = settled.firstTask; task; task = settled.firstTask) {
    if (!heir || task.settled || task.since < keepSince) task.leaveScope();
    else heir.addTask(task, tier === undefined ? Tier.leftBehind : worse(task.tier!, tier), place);
  }
  settled.leaveScope();
  settled.scope = heir;
}
