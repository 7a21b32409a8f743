import { describe, expect, test } from 'vitest';
import { brokenRules, call, held } from './histories.js';

/** The server of `x` is killed at 10 s and serves again 100 ms later. */
const restart = (fields = {}) => ({
  kind: 'empty-restart',
  from: 10_000,
  to: 16_000,
  outage: true,
  restart: { names: ['x'], killedAt: 10_000, startedAt: 10_100, servingAt: 10_100, ...fields },
});
const afterRestart = (calls, ending = {}) =>
  brokenRules(calls, { faults: [restart()], gateOpenedAt: 60_000, ...ending });

const holderUntil = (until, fields = {}) => held(9000, until, fields);
/** Worker 2 knew the old server, and worker 3 did not. */
const veteranAt = (at) => [held(1, 2, { pid: 2 }), held(at, at + 10, { pid: 2, askedAt: at - 5 })];
const newcomerAt = (at, fields = {}) => held(at, at + 10, { pid: 3, askedAt: at - 5, ...fields });

describe('after an empty restart, the chaos checker', () => {
  test('rejects a second holder that knew the old server', () => {
    expect(afterRestart([holderUntil(12_000), ...veteranAt(15_100)])).toEqual([]);
    expect(afterRestart([holderUntil(12_000), ...veteranAt(11_000)])).toEqual(['overlap']);
  });

  test('excuses a new client that arrives first, for as long as a loss may take to show', () => {
    expect(afterRestart([holderUntil(12_000), newcomerAt(11_000)])).toEqual([]);
    expect(afterRestart([holderUntil(14_000), newcomerAt(11_000)])).toEqual(['overlap', 'untold']);
  });

  test('rejects a new client that came after one that knew the old server', () => {
    const visitAt = (at) => [held(1, 2, { pid: 2 }), call({ pid: 2, askedAt: at, settledAt: at + 5 })];
    expect(afterRestart([holderUntil(12_000), ...visitAt(10_500), newcomerAt(11_000)])).toEqual(['overlap']);
    expect(afterRestart([holderUntil(12_000), ...visitAt(11_500), newcomerAt(11_000)])).toEqual([]);
  });

  test('excuses a holder that could not reach Redis, but not a grant during the pause', () => {
    const cutOf = (pid) => ({
      faults: [restart(), { kind: 'cut', pid, from: 9500, to: 17_000, outage: true }],
    });
    expect(afterRestart([holderUntil(18_000), ...veteranAt(15_100)], cutOf(1))).toEqual([]);
    expect(afterRestart([holderUntil(18_000), ...veteranAt(12_000)], cutOf(1))).toEqual(['overlap']);
    expect(afterRestart([holderUntil(18_000), ...veteranAt(15_100)], cutOf(2))).toEqual([
      'overlap',
      'untold',
    ]);
    expect(afterRestart([holderUntil(25_000), ...veteranAt(15_100)], cutOf(1))).toEqual([
      'overlap',
      'untold',
    ]);
  });

  test('gives a silent socket the length of the pause, and no overlap', () => {
    const silent = { faults: [restart({ wasSilent: true })] };
    expect(afterRestart([holderUntil(14_500)])).toEqual(['untold']);
    expect(afterRestart([holderUntil(14_500)], silent)).toEqual([]);
    expect(afterRestart([holderUntil(15_500), ...veteranAt(15_100)], silent)).toEqual(['overlap']);
    expect(afterRestart([holderUntil(19_000)], silent)).toEqual(['untold']);
  });

  test('excuses nothing on another server, before the restart, or between two grants of the new server', () => {
    const y = { names: ['y'] };
    expect(afterRestart([holderUntil(12_000, y), newcomerAt(11_000, y)])).toEqual(['overlap']);
    expect(afterRestart([holderUntil(12_000), newcomerAt(9500)])).toEqual(['overlap']);
    expect(afterRestart([newcomerAt(11_000), newcomerAt(11_005, { pid: 4 })])).toEqual(['overlap']);
  });

  test('lets a tick run again once, but no fencing token repeat or fall', () => {
    const at = (operation, ...times) => times.map((time) => newcomerAt(time, { operation, token: 7 }));
    expect(afterRestart(at('runOnce', 9000, 16_000))).toEqual([]);
    expect(afterRestart(at('runOnce', 9000, 16_000, 17_000))).toEqual(['token']);
    expect(afterRestart(at('fenced', 9000, 16_000))).toEqual(['token']);
    expect(afterRestart([...at('fenced', 9000), newcomerAt(16_000, { token: 1 })])).toEqual(['token']);
  });

  test('excuses the loss of a default lease only if the old server granted it', () => {
    const lost = { hasDefaultLease: true, wasLost: true };
    expect(afterRestart([holderUntil(11_000, lost)])).toEqual([]);
    expect(afterRestart([held(16_000, 50_000, { askedAt: 12_000, ...lost })])).toEqual(['lease']);
  });

  test('lets a semaphore be neither inflated nor emptied', () => {
    const endingAt = (final) =>
      afterRestart([call({ delta: -1, settledAt: 1 })], {
        counts: [{ name: 'x', kind: 'semaphore', initial: 5, final }],
      });
    expect([3, 4, 5, 6].map(endingAt)).toEqual([['count'], [], [], ['count']]);
  });

  test('counts a latch from when it was set again', () => {
    const calls = [5000, 12_000, 20_000].map((at) => call({ delta: -1, askedAt: at, settledAt: at + 1 }));
    const endingAt = (final) =>
      afterRestart(calls, { counts: [{ name: 'x', kind: 'latch', initial: 5, final }] });
    expect([2, 3, 4, 5].map(endingAt)).toEqual([['count'], [], [], ['count']]);
  });

  test('wants a latch broken for those that were waiting, and lets it be open only to latecomers', () => {
    const waited = (askedAt, outcome) => [
      call({ operation: 'await', askedAt, settledAt: askedAt + 11_000, outcome }),
    ];
    expect(afterRestart(waited(0, 'LATCH_BROKEN'))).toEqual([]);
    expect(afterRestart(waited(0, 'done'))).toEqual(['latch']);
    expect(afterRestart(waited(11_000, 'done'))).toEqual([]);
    expect(afterRestart(waited(17_000, 'done'))).toEqual(['latch']);
    expect(afterRestart(waited(17_000, 'LATCH_BROKEN'))).toEqual(['error']);
  });
});
