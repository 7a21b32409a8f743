import { describe, expect, test } from 'vitest';
import { check } from '../../chaos/checker.js';
import type { Call, Ending, Fault } from '../../chaos/history.js';

const call = (fields: Partial<Call>): Call => ({
  id: 'id',
  pid: 1,
  operation: 'lock',
  names: ['x'],
  askedAt: 0,
  outcome: 'done',
  ...fields,
});

const held = (enteredAt: number, until: number, fields: Partial<Call> = {}) =>
  call({ enteredAt, trustedUntil: until, leftAt: until, ...fields });

function brokenRules(calls: Call[], { faults = [], ...ending }: Partial<Ending> & { faults?: Fault[] } = {}) {
  const clean = {
    gateOpenedAt: 100,
    counts: [],
    resource: { value: 3, accepted: 3, refused: 1 },
    leftoverKeys: [],
    failedWorkers: [],
  };
  return check({ calls, faults, ending: { ...clean, ...ending } }).map(({ rule }) => rule);
}

const killAt = (from: number) => ({ faults: [{ kind: 'kill', pid: 1, from, to: from }] });

describe('the chaos checker', () => {
  test('rejects two holders of one name, also through a MultiLock', () => {
    expect(brokenRules([held(0, 10), held(10, 20), held(5, 15, { names: ['y'] })])).toEqual([]);
    expect(brokenRules([held(9, 20), held(0, 10)])).toEqual(['overlap']);
    expect(brokenRules([held(0, 10), held(5, 6, { names: ['y', 'x'] })])).toEqual(['overlap']);
  });

  test('ends a hold when its holder was told or killed, and no sooner', () => {
    expect(brokenRules([held(0, 10, { leftAt: 50 }), held(20, 30)])).toEqual([]);
    const calls = [call({ enteredAt: 0, outcome: undefined }), held(20, 30, { pid: 2 })];
    expect(brokenRules(calls, killAt(15))).toEqual([]);
    expect(brokenRules(calls, killAt(25))).toEqual(['overlap']);
  });

  test('lets readers and permits overlap, but no writer or extra permit with them', () => {
    const halves = [held(0, 10, { share: 0.5 }), held(1, 10, { share: 0.5 })];
    expect(brokenRules(halves)).toEqual([]);
    expect(brokenRules([...halves, held(2, 3, { share: 0.5 })])).toEqual(['overlap']);
    expect(brokenRules([held(0, 10, { share: 2 ** -10 }), held(2, 3)])).toEqual(['overlap']);
  });

  test('rejects a token that falls or repeats, and a lost update', () => {
    const tokens = (...list: number[]) => list.map((token, at) => held(at, at + 1, { token }));
    expect(brokenRules(tokens(1, 2, 5))).toEqual([]);
    expect(brokenRules(tokens(1, 5, 2))).toEqual(['token']);
    expect(brokenRules(tokens(1, 1))).toEqual(['token']);
    expect(brokenRules([], { resource: { value: 2, accepted: 3, refused: 0 } })).toEqual(['update']);
  });

  test('allows a count only the doubt that failed calls leave', () => {
    const calls = [
      call({ delta: -1 }),
      call({ delta: -1 }),
      call({ delta: 1, outcome: 'REDIS_UNAVAILABLE' }),
    ];
    const endingAt = (final: number) => brokenRules(calls, { counts: [{ name: 'x', initial: 10, final }] });
    expect([7, 8, 9, 10].map(endingAt)).toEqual([['count'], [], [], ['count']]);
  });

  test('rejects overtaking in a fair queue, unless a fault could unseat the waiter', () => {
    const queued = (pids: number[]) => [
      held(1, 5, { queue: { pids, from: 5, to: 6 } }),
      held(10, 20, { pid: 2 }),
      held(20, 30, { pid: 3 }),
    ];
    const pauseOf = (pid: number) => ({ faults: [{ kind: 'pause', pid, from: 7, to: 9, unseats: true }] });
    expect(brokenRules(queued([2, 3]))).toEqual([]);
    expect(brokenRules(queued([3, 2]))).toEqual(['order']);
    expect(brokenRules(queued([3, 2]), pauseOf(3))).toEqual([]);
    expect(brokenRules(queued([3, 2]), pauseOf(2))).toEqual(['order']);
  });

  test('rejects a latch that opens early', () => {
    expect(brokenRules([call({ operation: 'await', settledAt: 101 })])).toEqual([]);
    expect(brokenRules([call({ operation: 'await', settledAt: 99 })])).toEqual(['latch']);
  });

  test('rejects a stuck waiter, a failed worker, a strange error and a leftover key', () => {
    expect(brokenRules([call({ outcome: undefined })])).toEqual(['progress']);
    expect(brokenRules([], { failedWorkers: ['Worker 1 crashed.'] })).toEqual(['progress']);
    expect(brokenRules([call({ outcome: 'KEY_CONFLICT' })])).toEqual(['error']);
    expect(brokenRules([], { leftoverKeys: ['x'] })).toEqual(['leftover']);
  });
});
