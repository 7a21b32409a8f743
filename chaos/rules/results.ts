// A shared value is a real run's, and stands for as long as it is kept. A ticket is adopted once, with no gap.
import type { Call, History } from '../history.js';
import { KEEP_FOR } from '../objects.js';
import { restartsOf } from './restarts.js';
import { describe, tenuresByName } from './timeline.js';

const metRestart = (history: History, earlier: Call, later: Call): boolean =>
  restartsOf(history, earlier.names[0]!).some(
    ({ to, restart }) => earlier.askedAt < to && restart.killedAt < (later.settledAt ?? Infinity),
  );

/** For each value or ticket that was received, the call that made it and the calls that got it. */
function receipts({ calls }: History, operation: string): { maker?: Call; receivers: Call[] }[] {
  const receivers = calls.filter((call) => call.operation === operation && call.received !== undefined);
  return [...new Set(receivers.map(({ received }) => received))].map((item) => ({
    maker: calls.find(({ produced }) => produced === item),
    receivers: receivers.filter(({ received }) => received === item),
  }));
}

export function* wrongResults(history: History): Iterable<string> {
  const flights = history.calls.filter(({ operation }) => operation === 'singleFlight');
  for (const { maker, receivers } of receipts(history, 'singleFlight')) {
    const [name] = receivers[0]!.names;
    if (!maker || maker.wasLost || maker.names[0] !== name) {
      yield `${describe(receivers[0]!)} got a value that no holder of ${name} made`;
      continue;
    }
    const givenAt = Math.min(...receivers.map(({ settledAt = Infinity }) => settledAt));
    for (const call of flights) {
      const { names, askedAt, enteredAt, settledAt = Infinity, received = maker.produced } = call;
      const metKeptValue = askedAt > givenAt && (enteredAt ?? settledAt) < maker.leftAt! + KEEP_FOR;
      if (names[0] !== name || !metKeptValue || metRestart(history, maker, call)) continue;
      if (enteredAt !== undefined || received !== maker.produced) {
        yield `${describe(call)} missed the value that ${describe(maker)} had given for ${name}`;
      }
    }
  }
}

export function* wrongAdoptions(history: History): Iterable<string> {
  const tenures = tenuresByName(history);
  for (const { maker, receivers } of receipts(history, 'adopt')) {
    const adopter = receivers[0]!;
    if (receivers.length > 1) yield `One ticket was adopted by ${receivers.map(describe).join(' and ')}`;
    if (adopter.adoptedToken !== maker?.token) yield `${describe(adopter)} did not get its ticket's token`;
    if (!maker || adopter.trustedUntil === undefined || metRestart(history, maker, adopter)) continue;
    const between = tenures
      .get(adopter.names[0]!)
      ?.find(({ enteredAt }) => enteredAt > maker.leftAt! && enteredAt < adopter.enteredAt!);
    if (between) yield `${describe(between)} came between ${describe(maker)} and ${describe(adopter)}`;
  }
}
