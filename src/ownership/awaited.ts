// Is a holder waiting for this promise? The search goes upwards: from a promise to its subscribers, which is
// certain, and from a task to the promise that it began in, which is a guess.
import { type Holder, Tier, type Step } from './flow.js';

/**
 * How sure a guess must be.
 * - proven: the promise's other likely tasks are all waiting to re-enter too, so nothing else can settle it;
 * - likeliest: no task is likelier;
 * - own: the same, but never through a call that nobody subscribed to;
 * - plausible: like likeliest, but any call that nobody subscribed to will do.
 */
export type Certainty = 'proven' | 'likeliest' | 'own' | 'plausible';

/** A promise that is thought to wait for one of its tasks. */
export interface Guess {
  readonly scope: Step;
  readonly task: Step;
}

/** The tasks of one promise that are likeliest to settle it. */
interface Likeliest {
  readonly tier: Tier;
  /** The last task of that tier. */
  readonly last: Step;
  /** The others are all waiting to re-enter. */
  blocked?: boolean;
}

/** Whether it could settle its scope. The middle of a `then` chain cannot, nor a promise with no work left in it. */
function isEligible(task: Step): boolean {
  return task.isContinuation ? !task.chained : task.firstTask !== undefined;
}

function* eligibleTasks(scope: Step): Generator<Step> {
  for (let task = scope.firstTask; task; task = task.next) if (isEligible(task)) yield task;
}

/** It caches what it finds, so it must not be kept while any promise callback runs. */
export class Search {
  private readonly known = new Map<Step, Likeliest | undefined>();
  /** A guess was turned down that a less certain search would make. */
  lackedProof = false;

  /** The guesses on a way from `start` to one of the holders, or undefined if there is no way. */
  pathTo(holders: readonly Holder[], start: Step, certainty: Certainty): Guess[] | undefined {
    const cameFrom = new Map<Step, Step | undefined>([[start, undefined]]);
    for (const step of cameFrom.keys()) {
      if (holders.some((holder) => holder.at === step)) return guessesBefore(step, cameFrom);
      for (const next of step.subscribers ?? []) if (!cameFrom.has(next)) cameFrom.set(next, step);
      const { scope, group } = step;
      if (group && !group.settled && !cameFrom.has(group)) cameFrom.set(group, step);
      if (scope && !cameFrom.has(scope) && this.settles(step, scope, certainty)) cameFrom.set(scope, step);
    }
    return undefined;
  }

  private settles(task: Step, scope: Step, certainty: Certainty): boolean {
    const { tier } = task;
    if (tier === undefined || !isEligible(task) || scope.settled) return false;
    if (certainty === 'own' && tier !== Tier.own) return false;
    if (scope.trusted === tier) return tier !== Tier.own || isLastOwn(task);
    const best = this.likeliestIn(scope)!;
    if (best.tier !== tier) return false;
    if (certainty === 'plausible' && tier !== Tier.own) return true;
    // A function's real `await` comes last. Tasks that were left behind, such as a pool's workers, have no order.
    if (task !== best.last && tier !== Tier.leftBehind) return false;
    if (certainty === 'plausible' || certainty === 'own') return true;
    // The real `await` may have been filed inside a later call that nobody subscribed to, so that must be blocked too.
    for (let later = task.next; later && tier === Tier.own; later = later.next) {
      if (later.tier === Tier.loose && isEligible(later) && !this.isBlocked(later)) return false;
    }
    if (certainty === 'likeliest') return true;
    best.blocked ??= [...eligibleTasks(scope)].every(
      (t) => t.tier !== tier || t === task || this.isBlocked(t),
    );
    this.lackedProof ||= !best.blocked;
    return best.blocked;
  }

  private likeliestIn(scope: Step): Likeliest | undefined {
    if (this.known.has(scope)) return this.known.get(scope);
    let last: Step | undefined;
    for (const task of eligibleTasks(scope)) if (!last || task.tier! <= last.tier!) last = task;
    const best = last && { tier: last.tier!, last };
    this.known.set(scope, best);
    return best;
  }

  /** Whether `task` cannot go on until some call has re-entered. */
  private isBlocked(task: Step): boolean {
    const reached = new Set([task]);
    for (const step of reached) {
      if (step.queued > 0) return true;
      if (step.settled) continue;
      // p-map ties each worker to a chain that stays pending when the worker has finished.
      if (task.tier === Tier.leftBehind && step.ran && step.chained && step.subscribers?.[0] === task)
        return true;
      if (step.source) reached.add(step.source);
      const last = this.likeliestIn(step)?.last;
      if (last) reached.add(last);
      if (last?.group) for (const member of eligibleTasks(step)) reached.add(member);
    }
    return false;
  }
}

function isLastOwn(task: Step): boolean {
  let later = task.next;
  while (later && (later.tier !== Tier.own || later.chained)) later = later.next;
  return !later;
}

function guessesBefore(end: Step, cameFrom: Map<Step, Step | undefined>): Guess[] {
  const guesses: Guess[] = [];
  for (let step = end, from; (from = cameFrom.get(step)); step = from) {
    if (step.source !== from) guesses.push({ scope: step, task: from });
  }
  return guesses;
}
