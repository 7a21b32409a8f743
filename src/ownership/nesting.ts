// Works out which promise each step of a job began in. A job is one synchronous run of code, and the hooks
// report its promises in order. A call's promise comes first, then all that the call starts, then the
// caller's subscription, so the two act as brackets:
//
//   await work()        work's promise ( I/O's promise ( ) work's await ) the caller's await
//   void work()         work's promise ( I/O's promise ( ) work's await
//
// A bracket that is never closed ends with the first continuation inside it, as an async function would.
import { markMembers } from './groups.js';
import { NOWHERE, Tier, type Step } from './flow.js';

/** `await thenable` looks like `ownPromise.then().then()` until the thenable is called. See `correctAwait`. */
function mayAwaitThenable({ source }: Step): boolean {
  return (source?.source?.subscribers?.length ?? 0) > 1 && source!.source!.subscribers![0] === source;
}

/** Ends the bracket of `scope`, and gives the one around it. */
function close(scope: Step): Step {
  const outer = scope.scope!;
  if (scope.sealed || !scope.firstTask) return outer;
  // A call that returned at once has only started what is inside it.
  if (scope.settled) while (scope.firstTask) outer.addTask(scope.firstTask, Tier.leftBehind);
  else if (!scope.subscribers) outer.addTask(scope, Tier.loose);
  return outer;
}

/** Gives each step its scope. What began in no promise of this job goes to `outermost`, the step that ran. */
export function nest(steps: Step[], outermost: Step): void {
  let open = outermost;
  open.limit = NOWHERE;
  for (let at = 0; at < steps.length; at++) {
    const step = steps[at]!;
    while (open.limit <= at) open = close(open);
    if (step.isContinuation) {
      step.chained = step.end !== NOWHERE;
      open.addTask(step, Tier.own);
      const isUnclosed = open !== outermost && open.end === NOWHERE;
      if (isUnclosed && !step.chained && !mayAwaitThenable(step)) open = close(open);
      continue;
    }
    if (step.end > at + 1 && !step.sealed) markMembers(steps, step);
    // What is subscribed to later than an open promise is its sibling, as in `Promise.all([a(), b()])`.
    const lastUse = step.subscribedAt === NOWHERE ? step.end : step.subscribedAt;
    while (lastUse !== NOWHERE && open.limit < lastUse) open = close(open);
    step.scope = open;
    step.limit = Math.min(step.end, open.limit);
    if (step.end > at + 1) open = step;
  }
  while (open !== outermost) open = close(open);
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
  const { scope, tier } = continuation;
  if (!caller.subscribers && !caller.sealed && scope && scope !== caller && tier !== undefined) {
    scope.addTask(caller, tier === Tier.own ? Tier.loose : tier, continuation);
  }
  continuation.author = undefined;
  caller.addTask(continuation, Tier.own);
}
