// Is a holder waiting for this promise? The search goes upwards: from a promise to its subscribers, which is
// certain, and from a task to the promise that it began in, which is a guess.
import { type Holder, Rank, type Step } from './flow.js';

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

interface Survey {
  readonly rank: Rank;
  /** The last task of that rank. */
  readonly last: Step;
  blocked?: boolean;
}

/** Not the middle of a chain, nor a promise in which nothing is left. */
function isCandidate(task: Step): boolean {
  return task.isContinuation ? !task.chained : task.firstTask !== undefined;
}

function* candidates(scope: Step): Generator<Step> {
  for (let task = scope.firstTask; task; task = task.next) if (isCandidate(task)) yield task;
}

/** One look at the steps, during which none of them changes. */
export class Search {
  private readonly surveys = new Map<Step, Survey | undefined>();
  /** A guess was turned down that a less certain search would make. */
  doubted = false;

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
    const { rank } = task;
    if (rank === undefined || !isCandidate(task) || scope.settled) return false;
    if (certainty === 'own' && rank !== Rank.own) return false;
    if (scope.trusted === rank) return rank !== Rank.own || isLastOwn(task);
    const survey = this.survey(scope)!;
    if (survey.rank !== rank) return false;
    if (certainty === 'plausible' && rank !== Rank.own) return true;
    // Of a pool's workers any may go first. Of the rest, the real `await` comes last.
    if (task !== survey.last && rank !== Rank.leftBehind) return false;
    if (certainty === 'plausible' || certainty === 'own') return true;
    // A later call that nobody subscribed to may have been mistaken for the owner of the real `await`.
    for (let later = task.next; later && rank === Rank.own; later = later.next) {
      if (later.rank === Rank.loose && isCandidate(later) && !this.isBlocked(later)) return false;
    }
    if (certainty === 'likeliest') return true;
    survey.blocked ??= [...candidates(scope)].every(
      (t) => t.rank !== rank || t === task || this.isBlocked(t),
    );
    this.doubted ||= !survey.blocked;
    return survey.blocked;
  }

  private survey(scope: Step): Survey | undefined {
    if (this.surveys.has(scope)) return this.surveys.get(scope);
    let last: Step | undefined;
    for (const task of candidates(scope)) if (!last || task.rank! <= last.rank!) last = task;
    const survey = last && { rank: last.rank!, last };
    this.surveys.set(scope, survey);
    return survey;
  }

  /** Whether `task` cannot go on until some call has re-entered. */
  private isBlocked(task: Step): boolean {
    const reached = new Set([task]);
    for (const step of reached) {
      if (step.queued > 0) return true;
      if (step.settled) continue;
      // p-map ties each worker to a chain that stays pending when the worker has finished.
      if (task.rank === Rank.leftBehind && step.ran && step.chained && step.subscribers?.[0] === task)
        return true;
      if (step.source) reached.add(step.source);
      const last = this.survey(step)?.last;
      if (last) reached.add(last);
      if (last?.group) for (const member of candidates(step)) reached.add(member);
    }
    return false;
  }
}

function isLastOwn(task: Step): boolean {
  let later = task.next;
  while (later && (later.rank !== Rank.own || later.chained)) later = later.next;
  return !later;
}

function guessesBefore(end: Step, cameFrom: Map<Step, Step | undefined>): Guess[] {
  const guesses: Guess[] = [];
  for (let step = end, from; (from = cameFrom.get(step)); step = from) {
    if (step.source !== from) guesses.push({ scope: step, task: from });
  }
  return guesses;
}
