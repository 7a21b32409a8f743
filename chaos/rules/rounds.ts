// A latch counts each id once, and its waiters learn how the round ended.
import type { History } from '../history.js';
import { describe } from './timeline.js';

export function* wrongRounds({ calls, faults }: History): Iterable<string> {
  for (const call of calls) {
    if (!call.round) continue;
    const { count, fails, opened } = call.round;
    const metRestart = faults.some(
      ({ to, restart }) => restart && call.askedAt < to && restart.killedAt < (call.settledAt ?? Infinity),
    );
    if (metRestart) continue;
    if (count !== 1) yield `${describe(call)} had a count of ${count} after two of its three ids`;
    if (opened === fails)
      yield `${describe(call)} ${opened ? 'opened after a failure' : 'broke without one'}`;
  }
}
