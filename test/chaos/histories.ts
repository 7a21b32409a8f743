// The parts of small histories for the checker.
import { check } from '../../chaos/checker.js';
import type { Call, Ending, Fault } from '../../chaos/history.js';

export const call = (fields: Partial<Call>): Call => ({
  id: 'id',
  pid: 1,
  operation: 'lock',
  names: ['x'],
  askedAt: 0,
  outcome: 'done',
  ...fields,
});

export const held = (enteredAt: number, until: number, fields: Partial<Call> = {}) =>
  call({ enteredAt, trustedUntil: until, leftAt: until, ...fields });

export function brokenRules(
  calls: Call[],
  { faults = [], ...ending }: Partial<Ending> & { faults?: Fault[] } = {},
) {
  const clean = {
    gateOpenedAt: 100,
    counts: [],
    resource: { value: 3, accepted: 3, refused: 1 },
    leftoverKeys: [],
    failedWorkers: [],
  };
  return check({ calls, faults, ending: { ...clean, ...ending } }).map(({ rule }) => rule);
}

export const killAt = (from: number) => ({ faults: [{ kind: 'kill', pid: 1, from, to: from }] });
