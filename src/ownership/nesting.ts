// Works out which promise each step of a job began in. A job is one synchronous run of code, and the hooks
// report its promises in order. A call's promise comes first, then all that the call starts, then the
// caller's subscription, so the two act as brackets:
//
//   await work()        work's promise ( I/O's promise ( ) work's await ) the caller's await
//   void work()         work's promise ( I/O's promise ( ) work's await
//
// A bracket that is never closed ends with the first continuation inside it, as an async function would.
import { markMembers } from './groups.js';
import { NOWHERE, Rank, type Step } from './step.js';

/** `await thenable` looks like `ownPromise.then().then()` until the thenable is called. See `correctAwait`. */
function mayAwaitThenable({ source }: Step): boolean {
  return (source?.source?.subscribers?.length ?? 0) > 1 && source!.source!.subscribers![0] === source;
}

/** Gives each step its scope. What began in no promise of this job goes to `outermost`, the step that ran. */
export function nest(steps: Step[], outermost: Step): void {
  const open: Step[] = [];
  /** For each open promise, the index at which it or an enclosing one ends. */
  const limits: number[] = [];
  const add = (task: Step, rank: Rank): void => {
    (open[open.length - 1] ?? outermost).addTask(task, rank);
  };
  const close = (): void => {
    const scope = open.pop()!;
    limits.pop();
    if (scope.sealed || !scope.firstTask) return;
    // A call that returned at once has only started what is inside it.
    if (scope.settled) while (scope.firstTask) add(scope.firstTask, Rank.loose);
    else if (!scope.subscribers) add(scope, Rank.loose);
  };
  for (let at = 0; at < steps.length; at++) {
    const step = steps[at]!;
    while (limits.length > 0 && limits[limits.length - 1]! <= at) close();
    if (step.isContinuation) {
      step.chained = step.end !== NOWHERE;
      add(step, Rank.own);
      if (!step.chained && open[open.length - 1]?.end === NOWHERE && !mayAwaitThenable(step)) close();
      continue;
    }
    if (step.end > at + 1 && !step.sealed) markMembers(steps, step);
    const empty = step.end <= at + 1;
    // What is subscribed to later than an open promise is its sibling, as in `Promise.all([a(), b()])`.
    const lastUse = step.subscribedAt === NOWHERE ? step.end : step.subscribedAt;
    while (lastUse !== NOWHERE && limits.length > 0 && limits[limits.length - 1]! < lastUse) close();
    step.scope = open[open.length - 1] ?? outermost;
    if (empty) continue;
    limits.push(Math.min(step.end, limits[limits.length - 1] ?? NOWHERE));
    open.push(step);
  }
  while (open.length > 0) close();
}

/**
 * To await a thenable, V8 wraps it in a promise that seems to subscribe to the async function's own promise.
 * Now that `wrapper` has proved to be one, the `await` goes where it belongs.
 */
export function correctAwait(wrapper: Step): void {
  const caller = wrapper.source!;
  const continuation = wrapper.subscribers?.[0];
  wrapper.unsubscribe();
  wrapper.leaveScope();
  wrapper.isContinuation = false;
  if (!continuation || caller.job !== wrapper.job) return;
  const { scope, rank } = continuation;
  if (!caller.subscribers && !caller.sealed && scope && scope !== caller && rank !== undefined) {
    scope.addTask(caller, rank === Rank.own ? Rank.loose : rank, continuation);
  }
  continuation.author = undefined;
  caller.addTask(continuation, Rank.own);
}
