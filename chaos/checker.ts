// Decides whether a history keeps the library's guarantees. It reads nothing but the history.
import type { History } from './history.js';
import { earlyOpenings, lostUpdates, wrongCounts } from './rules/counts.js';
import { lateLosses, overlaps, tokenFaults } from './rules/exclusion.js';
import { overtakings, starvedWaiters } from './rules/fairness.js';
import { wrongAdoptions, wrongResults } from './rules/results.js';
import { exceededRates } from './rules/rates.js';
import { wrongRounds } from './rules/rounds.js';
import { lostHolds, lostTicks, needlessFailures, standstills, strangeErrors } from './rules/service.js';

const RULES = {
  overlap: overlaps,
  untold: lateLosses,
  token: tokenFaults,
  update: lostUpdates,
  count: wrongCounts,
  rate: exceededRates,
  latch: earlyOpenings,
  round: wrongRounds,
  order: overtakings,
  starvation: starvedWaiters,
  tick: lostTicks,
  result: wrongResults,
  ticket: wrongAdoptions,
  lease: lostHolds,
  unavailable: needlessFailures,
  progress: standstills,
  error: strangeErrors,
  leftover: ({ ending }) => ending.leftoverKeys.map((key) => `The key ${key} was left behind`),
  breakdown: ({ ending }) => (ending.breakdown ? [ending.breakdown] : []),
} satisfies Record<string, (history: History) => Iterable<string>>;

export type Rule = keyof typeof RULES;

export interface Violation {
  rule: Rule;
  message: string;
}

export function check(history: History): Violation[] {
  return Object.entries(RULES).flatMap(([rule, find]) =>
    [...find(history)].map((message) => ({ rule: rule as Rule, message })),
  );
}
