// Decides whether a history keeps the library's guarantees. It reads nothing but the history.
import type { Call, Fault, History } from './history.js';

export type Rule =
  'overlap' | 'token' | 'update' | 'count' | 'order' | 'latch' | 'progress' | 'error' | 'leftover';

export interface Violation {
  rule: Rule;
  message: string;
}

/** A call that held something, and believed so from `enteredAt` to `trustedUntil`. */
type Tenure = Call & { enteredAt: number; trustedUntil: number };

const EXPECTED_OUTCOMES = ['done', 'busy', 'LOCK_TIMEOUT', 'LOCK_LOST', 'REDIS_UNAVAILABLE'];
/** How long a client may need to reconnect once a fault has ended. */
const AFTERMATH = 2000;

const describe = ({ operation, id, enteredAt, trustedUntil }: Call): string =>
  `${operation} ${id}${enteredAt === undefined ? '' : ` [${enteredAt}, ${trustedUntil}]`}`;

const killOf = (faults: Fault[], pid: number): Fault | undefined =>
  faults.find((fault) => fault.kind === 'kill' && fault.pid === pid);

/**
 * A tenure ends at the holder's last step before it released, was told of its loss or was killed. A paused
 * holder takes no steps, so a pause past the lease needs no exception. One that carries on untold is caught.
 */
function tenuresByName({ calls, faults }: History): Map<string, Tenure[]> {
  const tenures = new Map<string, Tenure[]>();
  for (const call of calls) {
    const { enteredAt } = call;
    const trustedUntil = call.leftAt === undefined ? killOf(faults, call.pid)?.from : call.trustedUntil;
    if (enteredAt === undefined || trustedUntil === undefined || trustedUntil < enteredAt) continue;
    for (const name of call.names) {
      if (!tenures.has(name)) tenures.set(name, []);
      tenures.get(name)!.push({ ...call, enteredAt, trustedUntil });
    }
  }
  for (const list of tenures.values()) list.sort((a, b) => a.enteredAt - b.enteredAt);
  return tenures;
}

function* overlaps(history: History): Iterable<string> {
  for (const [name, tenures] of tenuresByName(history)) {
    let inside: Tenure[] = [];
    for (const tenure of tenures) {
      inside = [...inside.filter((other) => other.trustedUntil > tenure.enteredAt), tenure];
      const taken = inside.reduce((sum, { share = 1 }) => sum + share, 0);
      if (taken > 1) yield `${name} was held at once by ${inside.map(describe).join(' and ')}`;
    }
  }
}

function* tokenFaults(history: History): Iterable<string> {
  const issued = new Set<string>();
  for (const { names, token } of history.calls) {
    if (token === undefined) continue;
    const label = `${names.join()} gave out ${token}`;
    if (issued.has(label)) yield `${label} twice`;
    issued.add(label);
  }
  for (const [name, tenures] of tenuresByName(history)) {
    let highest = -Infinity;
    for (const tenure of tenures) {
      const { token = highest } = tenure;
      if (token < highest) yield `${name} gave ${token} to ${describe(tenure)} after ${highest}`;
      highest = Math.max(highest, token);
    }
  }
}

function* lostUpdates({ ending: { resource } }: History): Iterable<string> {
  if (resource.value !== resource.accepted) {
    yield `The resource accepted ${resource.accepted} increments and reads ${resource.value}`;
  }
}

function* wrongCounts({ calls, ending }: History): Iterable<string> {
  for (const { name, initial, final } of ending.counts) {
    let [least, most] = [initial, initial];
    for (const { names, delta = 0, outcome } of calls) {
      if (!names.includes(name) || outcome === 'busy') continue;
      // A call that failed or was killed may have taken effect, but only once.
      if (outcome === 'done' || delta < 0) least += delta;
      if (outcome === 'done' || delta > 0) most += delta;
    }
    if (final < least || final > most) yield `${name} ended at ${final}, not between ${least} and ${most}`;
  }
}

/** Pairs of waiters that were seen in a fair queue in this order, where no fault could unseat the first. */
export function queuedPairs(history: History): [Tenure, Tenure][] {
  const keptPlace = (waiter: Tenure): boolean =>
    !history.faults.some(
      ({ unseats, pid = waiter.pid, from, to }) =>
        unseats && pid === waiter.pid && from < waiter.enteredAt && waiter.askedAt < to + AFTERMATH,
    );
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

function* overtakings(history: History): Iterable<string> {
  for (const [first, second] of queuedPairs(history)) {
    if (second.enteredAt < first.enteredAt) yield `${describe(second)} overtook ${describe(first)}`;
  }
}

function* earlyOpenings({ calls, ending }: History): Iterable<string> {
  for (const call of calls) {
    if (call.operation === 'await' && call.outcome === 'done' && call.settledAt! < ending.gateOpenedAt) {
      yield `${describe(call)} returned before the latch was counted down`;
    }
  }
}

function* standstills({ calls, faults, ending }: History): Iterable<string> {
  for (const call of calls) {
    if (!call.outcome && !killOf(faults, call.pid)) yield `${describe(call)} never returned`;
  }
  yield* ending.failedWorkers;
}

function* strangeErrors({ calls }: History): Iterable<string> {
  for (const call of calls) {
    if (call.outcome && !EXPECTED_OUTCOMES.includes(call.outcome)) yield `${describe(call)}: ${call.outcome}`;
  }
}

const RULES: Record<Rule, (history: History) => Iterable<string>> = {
  overlap: overlaps,
  token: tokenFaults,
  update: lostUpdates,
  count: wrongCounts,
  order: overtakings,
  latch: earlyOpenings,
  progress: standstills,
  error: strangeErrors,
  leftover: ({ ending }) => ending.leftoverKeys.map((key) => `The key ${key} was left behind`),
};

export function check(history: History): Violation[] {
  return Object.entries(RULES).flatMap(([rule, find]) =>
    [...find(history)].map((message) => ({ rule: rule as Rule, message })),
  );
}
