// A fair lock keeps its order, and no waiter starves.
import type { Call, History } from '../history.js';
import { type Tenure, describe, faultsDuring, killOf, tenuresByName } from './timeline.js';

/** A waiter should sit out about one round of the others. It has starved if it passes both of these. */
const MOST_ROUNDS = 10;
const LONGEST_WAIT = 1500;
/** A waiter that a fault has kept from its wake-up asks again this soon, and a dead worker's lease has ended. */
const SETTLING = 6000;
const LONG_HOLD = 100;

/** Pairs of waiters that were seen in a fair queue in this order, where no fault could unseat the first. */
export function queuedPairs(history: History): [Tenure, Tenure][] {
  const keptPlace = ({ pid, askedAt, enteredAt }: Tenure): boolean =>
    !faultsDuring(history.faults, pid, askedAt, enteredAt).some(({ unseats }) => unseats);
  return [...tenuresByName(history).values()].flatMap((tenures) =>
    tenures.flatMap(({ queue }) => {
      if (!queue) return [];
      // A worker has one fair waiter at a time, so its pid identifies the call.
      const waiting = tenures.filter(
        ({ askedAt, enteredAt }) => askedAt < queue.from && enteredAt > queue.to,
      );
      const line = queue.pids.flatMap((pid) => waiting.filter((waiter) => waiter.pid === pid));
      return line.flatMap((first, place) =>
        keptPlace(first) ? line.slice(place + 1).map((second): [Tenure, Tenure] => [first, second]) : [],
      );
    }),
  );
}

export function* overtakings(history: History): Iterable<string> {
  for (const [first, second] of queuedPairs(history)) {
    if (second.enteredAt < first.enteredAt) yield `${describe(second)} overtook ${describe(first)}`;
  }
}

/** Whether a fault, or a long hold of another of its members, explains why `waiter` was not served at a time. */
function isHeldUp({ faults }: History, tenures: Map<string, Tenure[]>, waiter: Call, at: number): boolean {
  if (waiter.names.length === 1) return faultsDuring(faults, waiter.pid, at - SETTLING, at).length > 0;
  // A fault of any worker can leave one of the members taken.
  if (faults.some(({ from, to }) => from < at && at < to + SETTLING)) return true;
  return waiter.names.some((name) =>
    tenures.get(name)?.some(({ enteredAt, trustedUntil }) => enteredAt + LONG_HOLD < at && at < trustedUntil),
  );
}

/** Waiters that one worker passed again and again. Turns are counted, so that a slow machine is no fault. */
export function* starvedWaiters(history: History): Iterable<string> {
  const tenures = tenuresByName(history);
  for (const waiter of history.calls) {
    const { askedAt, enteredAt, settledAt, names, pid, operation } = waiter;
    const until = enteredAt ?? settledAt ?? killOf(history.faults, pid)?.from ?? Infinity;
    if (until - askedAt < LONGEST_WAIT || operation === 'runOnce') continue;
    const turns = new Map<string, number>();
    for (const name of names) {
      for (const rival of tenures.get(name) ?? []) {
        if (rival.askedAt <= askedAt || rival.enteredAt >= until) continue;
        if (isHeldUp(history, tenures, waiter, rival.enteredAt)) continue;
        const label = `worker ${rival.pid} took ${name}`;
        turns.set(label, (turns.get(label) ?? 0) + 1);
      }
    }
    const [label, count = 0] = [...turns].sort((a, b) => b[1] - a[1])[0] ?? [];
    if (count > MOST_ROUNDS) {
      yield `${describe(waiter)} waited ${Math.round(until - askedAt)} ms, while ${label} ${count} times`;
    }
  }
}
