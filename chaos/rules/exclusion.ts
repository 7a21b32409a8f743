// Never two holders, and the order of tokens and ticks.
import type { Call, History } from '../history.js';
import { mayOverlap, noticeOf, restartsOf } from './restarts.js';
import { type Tenure, describe, tenuresByName } from './timeline.js';

const exceedsWhole = (tenures: Tenure[]): boolean =>
  tenures.reduce((sum, { share = 1 }) => sum + share, 0) > 1;

export function* overlaps(history: History): Iterable<string> {
  for (const [name, tenures] of tenuresByName(history)) {
    let inside: Tenure[] = [];
    for (const tenure of tenures) {
      inside = [...inside.filter((other) => other.trustedUntil > tenure.enteredAt), tenure];
      if (!exceedsWhole(inside)) continue;
      const counted = inside.filter(
        (holder) => !inside.some((other) => other !== holder && mayOverlap(history, name, holder, other)),
      );
      // If each excuses the other, nobody is counted: both began within a moment of the restart.
      if (exceedsWhole(counted)) yield `${name} was held at once by ${counted.map(describe).join(' and ')}`;
    }
  }
}

/** Holders that a restart had robbed, and that carried on for longer than it may take to tell them. */
export function* lateLosses(history: History): Iterable<string> {
  for (const [name, tenures] of tenuresByName(history)) {
    // A replica that was promoted meanwhile may still have had the grants.
    for (const fault of restartsOf(history, name).filter(({ failover }) => !failover)) {
      const { killedAt } = fault.restart;
      for (const holder of tenures.filter((it) => it.enteredAt < killedAt && killedAt < it.trustedUntil)) {
        if (holder.trustedUntil <= noticeOf(history, fault, holder.pid).deadline) continue;
        yield `${describe(holder)} kept ${name} for ${Math.round(holder.trustedUntil - killedAt)} ms after a restart`;
      }
    }
  }
}

/** Fencing tokens rise across a restart, but the record of a job's last tick is lost with the data. */
const isForgottenTick = (history: History, name: string, earlier: Call, later: Call): boolean =>
  earlier.operation === 'runOnce' &&
  restartsOf(history, name).some((fault) => {
    const { killedAt, startedAt } = fault.restart;
    const mayBeOldStart =
      earlier.enteredAt! < startedAt ||
      (earlier.askedAt < startedAt && noticeOf(history, fault, earlier.pid).wasOutOfReach);
    return mayBeOldStart && later.enteredAt! > killedAt;
  });

export function* tokenFaults(history: History): Iterable<string> {
  const isExcusedTick = (name: string, a: Call, b: Call): boolean =>
    isForgottenTick(history, name, a, b) || isForgottenTick(history, name, b, a);

  const issued = new Map<string, Call[]>();
  for (const call of history.calls) {
    if (call.token === undefined) continue;
    const name = call.names.join();
    const label = `${name} gave out ${call.token}`;
    const others = issued.get(label) ?? [];
    if (others.some((other) => !isExcusedTick(name, other, call))) yield `${label} twice`;
    issued.set(label, [...others, call]);
  }

  for (const [name, tenures] of tenuresByName(history)) {
    const withTokens = tenures.filter(({ token }) => token !== undefined);
    let highest = -Infinity;
    for (const [index, tenure] of withTokens.entries()) {
      const token = tenure.token!;
      highest = Math.max(highest, token);
      if (token === highest) continue;
      const higher = withTokens
        .slice(0, index)
        .find(
          (it) =>
            it.token! > token && !isExcusedTick(name, it, tenure) && !mayOverlap(history, name, tenure, it),
        );
      if (higher) yield `${name} gave ${token} to ${describe(tenure)} after ${higher.token}`;
    }
  }
}
