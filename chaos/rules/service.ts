// Work goes on: calls return, ticks run, and a healthy primary fails no call and loses no hold.
import type { Call, History } from '../history.js';
import { restartsOf } from './restarts.js';
import { describe, killOf, longestCalm, outagesDuring } from './timeline.js';

const EXPECTED_OUTCOMES = ['done', 'busy', 'LOCK_TIMEOUT', 'LOCK_LOST', 'REDIS_UNAVAILABLE'];
const DEFAULT_LEASE = 30_000;
/** The default `outageTimeout`, less some room for timers. */
const PATIENCE = 9000;
/** Enough for a renewal that is due to get through. */
const TIME_TO_RENEW = 5000;

const metOutage = ({ faults }: History, { pid, askedAt, settledAt = Infinity }: Call): boolean =>
  outagesDuring(faults, pid, askedAt, settledAt).length > 0;

/** Whether a call may have been given its tick and been unable to run it, or had to give up. */
function wasPrevented(history: History, call: Call): boolean {
  const { outcome, askedAt, settledAt, pid } = call;
  if (!outcome) return killOf(history.faults, pid) !== undefined;
  const gaveUp = outcome === 'REDIS_UNAVAILABLE' && settledAt! - askedAt >= PATIENCE;
  return (gaveUp || outcome === 'LOCK_LOST') && metOutage(history, call);
}

export function* lostTicks(history: History): Iterable<string> {
  const callsByTick = new Map<number, Call[]>();
  for (const call of history.calls) {
    if (call.dueTick) callsByTick.set(call.dueTick, [...(callsByTick.get(call.dueTick) ?? []), call]);
  }
  for (const [tick, calls] of callsByTick) {
    if (calls.some((call) => call.enteredAt !== undefined || wasPrevented(history, call))) continue;
    yield `Nobody ran the tick ${tick}: ${calls.map(({ id, outcome }) => `${id} ${outcome}`).join(', ')}`;
  }
}

export function* lostHolds(history: History): Iterable<string> {
  for (const call of history.calls) {
    const { hasDefaultLease, wasLost, names, pid, askedAt, leftAt = 0 } = call;
    if (!hasDefaultLease || !wasLost) continue;
    const wasWiped = restartsOf(history, names[0]!).some(
      ({ restart }) => askedAt < restart.startedAt && restart.killedAt < leftAt,
    );
    // A renewal is due for the last two thirds of a lease.
    const calm = longestCalm(history.faults, pid, leftAt - (DEFAULT_LEASE * 2) / 3, leftAt);
    if (!wasWiped && calm >= TIME_TO_RENEW)
      yield `${describe(call)} lost ${names.join()} on a healthy primary`;
  }
}

export function* needlessFailures(history: History): Iterable<string> {
  for (const call of history.calls) {
    if (call.outcome === 'REDIS_UNAVAILABLE' && call.waitTime === undefined && !metOutage(history, call)) {
      yield `${describe(call)} failed on a healthy primary`;
    }
  }
}

export function* standstills({ calls, faults, ending }: History): Iterable<string> {
  for (const call of calls) {
    if (!call.outcome && !killOf(faults, call.pid)) yield `${describe(call)} never returned`;
  }
  yield* ending.failedWorkers;
}

/** A restart breaks a latch until it is set again. */
const metBrokenLatch = (history: History, { outcome, names, askedAt, settledAt }: Call): boolean =>
  outcome === 'LATCH_BROKEN' &&
  restartsOf(history, names[0]!).some(({ to, restart }) => askedAt < to && restart.killedAt < settledAt!);

export function* strangeErrors(history: History): Iterable<string> {
  for (const call of history.calls) {
    if (!call.outcome || EXPECTED_OUTCOMES.includes(call.outcome) || metBrokenLatch(history, call)) continue;
    yield `${describe(call)}: ${call.outcome}`;
  }
}
