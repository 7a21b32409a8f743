import { type Violation, queuedPairs } from './checker.js';
import type { History } from './history.js';

const SHOWN_VIOLATIONS = 20;

function tally(labels: string[]): string {
  const counts = new Map<string, number>();
  for (const label of labels.toSorted()) counts.set(label, (counts.get(label) ?? 0) + 1);
  const parts = [...counts].map(([label, count]) => `${label} ${count}`);
  return parts.length > 0 ? `${labels.length} (${parts.join(', ')})` : '0';
}

export function summarize(history: History, violations: Violation[]): string {
  const { calls, faults, ending } = history;
  return [
    `operations  ${tally(calls.map(({ operation }) => operation))}`,
    `outcomes    ${tally(calls.map(({ outcome = 'killed' }) => outcome.split('\n')[0]!))}`,
    `faults      ${tally(faults.map(({ kind }) => kind))}`,
    `failovers   ${faults.filter(({ failover }) => failover).length}`,
    `fencing     ${ending.resource.accepted} writes accepted, ${ending.resource.refused} stale tokens refused`,
    `fair order  ${queuedPairs(history).length} pairs of waiters compared`,
    `violations  ${tally(violations.map(({ rule }) => rule))}`,
    ...violations.slice(0, SHOWN_VIOLATIONS).map(({ rule, message }) => `  ${rule}: ${message}`),
  ].join('\n');
}
