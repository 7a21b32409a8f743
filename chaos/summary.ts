import type { Violation } from './checker.js';
import type { History } from './history.js';
import { queuedPairs } from './rules/fairness.js';

const SHOWN_FOR_EACH_RULE = 3;

function tally(labels: string[]): string {
  const counts = new Map<string, number>();
  for (const label of labels.toSorted()) counts.set(label, (counts.get(label) ?? 0) + 1);
  const parts = [...counts].map(([label, count]) => `${label} ${count}`);
  return parts.length > 0 ? `${labels.length} (${parts.join(', ')})` : '0';
}

export function summarize(history: History, violations: Violation[]): string {
  const { calls, faults, ending } = history;
  const rules = [...new Set(violations.map(({ rule }) => rule))];
  const shown = rules.flatMap((rule) =>
    violations.filter((it) => it.rule === rule).slice(0, SHOWN_FOR_EACH_RULE),
  );
  const ticks = new Set(calls.flatMap(({ dueTick }) => dueTick ?? []));
  return [
    `operations  ${tally(calls.map(({ operation }) => operation))}`,
    `outcomes    ${tally(calls.map(({ outcome = 'killed' }) => outcome.split('\n')[0]!))}`,
    `faults      ${tally(faults.map(({ kind }) => kind))}`,
    `failovers   ${faults.filter(({ failover }) => failover).length}`,
    `fencing     ${ending.resource.accepted} writes accepted, ${ending.resource.refused} stale tokens refused`,
    `fair order  ${queuedPairs(history).length} pairs of waiters compared`,
    `ticks       ${ticks.size} due`,
    `violations  ${tally(violations.map(({ rule }) => rule))}`,
    ...shown.map(({ rule, message }) => `  ${rule}: ${message}`),
  ].join('\n');
}
