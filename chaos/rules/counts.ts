// No update, permit or count-down is lost or doubled, and no latch opens early.
import type { Call, Ending, History } from '../history.js';
import { restartsOf } from './restarts.js';
import { describe, longestCalm } from './timeline.js';

/** By then a waiter has seen the count of its latch. */
const FIRST_LOOK = 1000;

export function* lostUpdates({ ending: { resource } }: History): Iterable<string> {
  if (resource.value !== resource.accepted) {
    yield `The resource accepted ${resource.accepted} increments and reads ${resource.value}`;
  }
}

function boundsOf(history: History, { name, kind, initial }: Ending['counts'][number]): [number, number] {
  const restart = restartsOf(history, name).at(-1);
  // A latch starts afresh at some time during the fault.
  const reset = kind === 'latch' && restart ? restart : { from: -Infinity, to: -Infinity };
  let [least, most] = [initial, initial];
  for (const { names, delta = 0, outcome, askedAt, settledAt = Infinity } of history.calls) {
    if (!names.includes(name) || outcome === 'busy' || (outcome === 'done' && settledAt < reset.from))
      continue;
    // A call that failed or was killed may have taken effect, but only once.
    const isCertain = outcome === 'done' && askedAt > reset.to;
    if (isCertain || delta < 0) least += delta;
    if (isCertain || delta > 0) most += delta;
  }
  // A restart may bring back permits that died with their holders, but none beyond the limit.
  return [least, kind === 'semaphore' && restart ? initial : most];
}

export function* wrongCounts(history: History): Iterable<string> {
  for (const count of history.ending.counts) {
    const { name, final } = count;
    const [least, most] = boundsOf(history, count);
    if (final < least || final > most) yield `${name} ended at ${final}, not between ${least} and ${most}`;
  }
}

/** A latch that is not there is open, to a waiter that had not seen its count before the restart. */
const foundNoLatch = (history: History, { names, pid, askedAt, settledAt }: Call): boolean =>
  restartsOf(history, names[0]!).some(
    ({ to, restart: { killedAt } }) =>
      askedAt < to &&
      settledAt! > killedAt &&
      longestCalm(history.faults, pid, askedAt, killedAt) < FIRST_LOOK,
  );

export function* earlyOpenings(history: History): Iterable<string> {
  for (const call of history.calls) {
    if (call.operation !== 'await' || call.outcome !== 'done') continue;
    if (call.settledAt! < history.ending.gateOpenedAt && !foundNoLatch(history, call)) {
      yield `${describe(call)} returned before the latch was counted down`;
    }
  }
}
