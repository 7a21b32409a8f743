import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Alarm, Alarms } from '../../src/util/alarms.js';
import { deferred, sleep } from '../support/helpers.js';

class Callback extends Alarm {
  constructor(readonly ring: () => void) {
    super();
  }
}

test('whatever is set, moved and cleared, the alarms that remain ring once, earliest first', async () => {
  const step = fc.record({ alarm: fc.nat(40), dueAt: fc.option(fc.integer({ min: -1000, max: -1 })) });
  const property = fc.asyncProperty(fc.array(step, { maxLength: 200, size: 'max' }), async (steps) => {
    const [heap, model, done] = [new Alarms(), new Map(), deferred()];
    const rung = [];
    const alarms = Array.from({ length: 41 }, (_, index) => new Callback(() => rung.push(index)));
    for (const { alarm, dueAt } of steps) {
      if (dueAt === null) heap.clear(alarms[alarm]);
      else heap.set(alarms[alarm], dueAt);
      model.set(alarm, dueAt);
    }
    heap.set(new Callback(done.resolve), 0);
    const keepAlive = setInterval(() => {}, 1000);
    await done.promise.finally(() => clearInterval(keepAlive));
    const expected = [...model].filter(([, dueAt]) => dueAt !== null);
    expect(rung.toSorted()).toEqual(expected.map(([alarm]) => alarm).toSorted());
    expect(rung.map((alarm) => model.get(alarm))).toEqual(expected.map(([, at]) => at).sort((a, b) => a - b));
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

test('an alarm may set itself again and clear another, and none rings early', async () => {
  const [heap, done] = [new Alarms(), deferred()];
  const start = performance.now();
  const lateness = [];
  const cleared = new Callback(expect.unreachable);
  const distant = new Callback(expect.unreachable);
  const repeating = new Callback(() => {
    heap.clear(cleared);
    if (lateness.push(performance.now() - repeating.dueAt) < 3) heap.set(repeating, performance.now() + 5);
    else done.resolve();
  });
  // Further ahead than a Node timer can count.
  heap.set(distant, start + 2 ** 32);
  heap.set(cleared, start + 6);
  heap.set(repeating, start + 5);
  await Promise.all([done.promise, sleep(50)]);
  heap.clear(distant);
  expect(Math.min(...lateness)).toBeGreaterThanOrEqual(0);
});
