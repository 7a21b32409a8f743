// What the calling code owns.
import { LockLostError, LockNotHeldError } from '../errors.js';
import { setImmediate } from '../util/time.js';
import { type Certainty, type Guess, Search } from './awaited.js';
import { Claim } from './claim.js';
import type { Flow, Holder, Holding, LockRef } from './flow.js';
import { currentFlow, currentJob, NativePromise, stepOf } from './tracking.js';
import { holdersOf } from './overrides.js';

/** Whether the running code is a holder's own, or a `then` callback that it wrote. */
function isOwnCode(holder: Holder | undefined): boolean {
  const { step } = currentJob()!;
  return holder !== undefined && (holder.at === step || step.author === holder);
}

function actsForHolder(hold: Holding, certainty: Certainty): boolean {
  const holders = holdersOf(currentFlow(), (other) => other === hold);
  return holders.some(isOwnCode) || new Search().pathTo(holders, currentJob()!.step, certainty) !== undefined;
}

/** How many holds the caller has on a lock: none, unless their holder is the caller or waits for it. */
export function holdCount(lock: LockRef): number {
  const holds = new Set<Holding>();
  for (let frame = currentFlow(); frame; frame = frame.parent) {
    const whole = frame.entry.hold;
    const hold = whole?.find(lock.id);
    hold?.verify();
    if (hold?.state !== 'held') continue;
    if (holds.size === 0 && !actsForHolder(whole!, 'plausible')) return 0;
    holds.add(hold);
  }
  return holds.size;
}

/** Locks whose hold ended while its flow was no longer followed. The next refused `unlock()` reports the loss. */
const untoldLosses = new WeakSet<LockRef>();

/** A hold has ended without a release, and its flow is no longer followed. */
export function noteUntoldLoss({ takenBy }: Holding): void {
  if (takenBy instanceof Claim && !takenBy.callback) untoldLosses.add(takenBy.lock);
}

function refusal(lock: LockRef): Promise<never> {
  const lost = untoldLosses.delete(lock);
  return NativePromise.reject(
    lost ? new LockLostError(lock.name, 'it ended before this release') : new LockNotHeldError(lock.name),
  );
}

function release(lock: LockRef, hold: Holding): Promise<void> {
  // A helper has re-entered and returned. Releasing the hold around its hold would leave the lock taken.
  if (!hold.innermost) return refusal(lock);
  untoldLosses.delete(lock);
  return hold.release();
}

/** `lock.unlock()`: releases the caller's innermost hold, if the caller is its holder or is awaited by it. */
export function unlockOwn(lock: LockRef): Promise<void> {
  let wasRefused = false;
  for (let frame = currentFlow(); frame; frame = frame.parent) {
    const { entry } = frame;
    const { hold } = entry;
    wasRefused ||= entry instanceof Claim && entry.lock === lock && entry.refused;
    if (!hold || hold.find(lock.id) !== hold) continue;
    hold.verify();
    if (hold.over) continue;
    const isHolder = isOwnCode(frame.holder);
    // An `unlock()` in the `finally` of a failed re-entry is not meant for the hold around it.
    if (wasRefused && !(isHolder && entry instanceof Claim && entry.lock === lock)) break;
    if (isHolder) return release(lock, hold);
    return actsForHolder(hold, 'own') ? release(lock, hold) : unlockIfAwaited(currentFlow(), lock, hold);
  }
  return refusal(lock);
}

/** A function that returns a promise subscribes to it a moment later, so search again after all pending callbacks. */
function unlockIfAwaited(flow: Flow, lock: LockRef, hold: Holding): Promise<void> {
  const holders = holdersOf(flow, (other) => other === hold);
  const promise = new NativePromise<void>((resolve) =>
    setImmediate(() => {
      const awaited = !hold.over && new Search().pathTo(holders, stepOf(promise)!, 'own');
      resolve(awaited ? release(lock, hold) : refusal(lock));
    }),
  );
  return promise;
}

/**
 * The holds whose holders await the claim on top of `flow`. `surely` is false where the way there is a guess, or
 * leads through a `Promise.all` or `race`, which look alike and may not need the claim to finish.
 */
export function holdsAwaiting(flow: Flow): { hold: Holding; surely: boolean }[] {
  const step = Claim.of(flow)?.step;
  const found = new Map<Holding, boolean>();
  for (let frame = step && flow; frame; frame = frame.parent) {
    const { hold } = frame.entry;
    if (hold?.state !== 'held' || found.has(hold)) continue;
    const holders = holdersOf(flow, (other) => other === hold);
    const pathBy = (certainty: Certainty): Guess[] | undefined =>
      new Search().pathTo(holders, step!, certainty);
    const direct = pathBy('own')?.every(({ task, scope }) => task.group !== scope);
    if (direct !== undefined || pathBy('plausible'))
      found.set(hold, direct === true && pathBy('proven') !== undefined);
  }
  return [...found].map(([hold, surely]) => ({ hold, surely }));
}
