import { describe, expect, test } from 'vitest';
import { brokenRules, call, held, killAt } from './histories.js';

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
      call({ delta: 1, outcome: 'REDIS_UNAVAILABLE', waitTime: 0 }),
    ];
    const endingAt = (final: number) =>
      brokenRules(calls, { counts: [{ name: 'x', kind: 'latch', initial: 10, final }] });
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
    expect(brokenRules([], { breakdown: 'No replica has been promoted.' })).toEqual(['breakdown']);
  });

  test('rejects a tick that nobody ran, unless a caller was killed or sat out a whole outage', () => {
    const asked = (fields) => call({ operation: 'runOnce', dueTick: 5000, settledAt: 10, ...fields });
    const skipped = asked({ pid: 2, outcome: 'busy' });
    const failedAfter = (settledAt) => asked({ outcome: 'REDIS_UNAVAILABLE', settledAt });
    const outage = { faults: [{ kind: 'cut', pid: 1, from: 0, to: 11_000, outage: true }] };
    expect(brokenRules([skipped, asked({ enteredAt: 1, leftAt: 2 })])).toEqual([]);
    expect(brokenRules([skipped, asked({ enteredAt: 1, leftAt: 2, dueTick: 6000 })])).toEqual(['tick']);
    expect(brokenRules([skipped, asked({ outcome: undefined })], killAt(5))).toEqual([]);
    expect(brokenRules([skipped, failedAfter(10_000)], outage)).toEqual([]);
    expect(brokenRules([skipped, failedAfter(1000)], outage)).toEqual(['tick']);
    expect(brokenRules([skipped, failedAfter(10_000)])).toEqual(['tick', 'unavailable']);
  });

  test('rejects a waiter that one worker passes again and again', () => {
    const turns = (count, fields = {}) =>
      Array.from({ length: count }, (_, at) =>
        held(100 + at * 50, 120 + at * 50, { askedAt: 90 + at * 50, pid: 2, ...fields }),
      );
    const waiter = (fields = {}) => held(4000, 4010, fields);
    const cutOf = (pid) => ({ faults: [{ kind: 'cut', pid, from: 0, to: 100 }] });
    for (const operation of ['lock', 'red']) {
      expect(brokenRules([waiter({ operation }), ...turns(3)])).toEqual([]);
      expect(brokenRules([waiter({ operation }), ...turns(20)])).toEqual(['starvation']);
    }
    expect(brokenRules([call({ outcome: 'LOCK_TIMEOUT', settledAt: 4000 }), ...turns(20)])).toEqual([
      'starvation',
    ]);
    expect(brokenRules([waiter(), ...turns(20, { askedAt: -1 })])).toEqual([]);
    expect(brokenRules([waiter(), ...turns(20)], cutOf(1))).toEqual([]);
    expect(brokenRules([waiter(), ...turns(20)], cutOf(3))).toEqual(['starvation']);

    const multi = waiter({ operation: 'multi', names: ['y', 'x'] });
    expect(brokenRules([multi, ...turns(20)])).toEqual(['starvation']);
    expect(brokenRules([multi, ...turns(20), held(0, 3900, { names: ['y'], pid: 3 })])).toEqual([]);
  });

  test('rejects the loss of a default lease, unless the primary was out of reach', () => {
    const lost = held(0, 30_000, { hasDefaultLease: true, wasLost: true });
    const during = (from, to, outage) => ({ faults: [{ kind: 'fault', from, to, outage }] });
    expect(brokenRules([{ ...lost, hasDefaultLease: false }])).toEqual([]);
    expect(brokenRules([{ ...lost, wasLost: false }])).toEqual([]);
    expect(brokenRules([lost], during(0, 33_000, false))).toEqual(['lease']);
    expect(brokenRules([lost], during(25_000, 29_000, true))).toEqual(['lease']);
    expect(brokenRules([lost], during(9000, 31_000, true))).toEqual([]);
  });

  test('rejects a call that fails on a healthy primary, unless its own waitTime ended', () => {
    const failed = call({ outcome: 'REDIS_UNAVAILABLE', settledAt: 10_000 });
    const during = (fields) => ({ faults: [{ kind: 'fault', from: 0, to: 10_000, ...fields }] });
    expect(brokenRules([failed], during({}))).toEqual(['unavailable']);
    expect(brokenRules([failed], during({ outage: true, pid: 2 }))).toEqual(['unavailable']);
    expect(brokenRules([failed], during({ outage: true }))).toEqual([]);
    expect(brokenRules([{ ...failed, waitTime: 10_000 }], during({}))).toEqual([]);
  });
});
