// No window holds more than the rate, unless an empty restart took the log.
import type { History } from '../history.js';
import { NAMES, RATE_LIMIT } from '../objects.js';
import { restartsOf } from './restarts.js';
import { describe } from './timeline.js';

/** A grant was made at some time during its call, so it counts for a window that the whole call lies in. */
export function* exceededRates(history: History): Iterable<string> {
  const { rate, per } = RATE_LIMIT;
  const restarts = restartsOf(history, NAMES.limiter).map(({ restart }) => restart);
  const grants = history.calls
    .filter(({ operation, outcome }) => operation === 'rate' && outcome === 'done')
    .sort((a, b) => a.askedAt - b.askedAt);
  for (const [index, first] of grants.entries()) {
    const end = first.askedAt + per;
    if (restarts.some(({ killedAt, startedAt }) => first.askedAt < startedAt && killedAt < end)) continue;
    let permits = 0;
    for (let at = index; at < grants.length && grants[at]!.askedAt < end; at++) {
      if (grants[at]!.settledAt! < end) permits -= grants[at]!.delta!;
    }
    if (permits > rate)
      yield `${permits} permits of ${rate} were granted within ${per} ms of ${describe(first)}`;
  }
}
