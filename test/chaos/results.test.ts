import { expect, test } from 'vitest';
import { KEEP_FOR } from '../../chaos/objects.js';
import { brokenRules, call, held } from './histories.js';

test('the checker rejects a value that nobody made, and a run or another value while one is kept', () => {
  const run = (at: number, value: string, fields = {}) =>
    held(at, at + 5, {
      operation: 'singleFlight',
      askedAt: at,
      settledAt: at + 6,
      produced: value,
      received: value,
      ...fields,
    });
  const read = (at: number, received: string) =>
    call({ operation: 'singleFlight', askedAt: at, settledAt: at + 1, received });
  expect(brokenRules([run(0, 'a'), read(10, 'a'), run(KEEP_FOR + 10, 'b')])).toEqual([]);
  expect(brokenRules([run(0, 'a'), run(10, 'b')])).toEqual(['result']);
  expect(brokenRules([read(10, 'a')])).toEqual(['result']);
  expect(brokenRules([run(0, 'a', { wasLost: true })])).toEqual(['result']);
});

test('the checker rejects a ticket that is adopted twice, with another token or after a gap', () => {
  const transfer = held(0, 5, { operation: 'transfer', token: 7, produced: 't' });
  const adopt = (at: number, adoptedToken = 7) =>
    held(at, at + 5, { operation: 'adopt', received: 't', adoptedToken });
  expect(brokenRules([transfer, adopt(20), held(30, 35)])).toEqual([]);
  expect(brokenRules([transfer, adopt(20), adopt(30)])).toEqual(['ticket']);
  expect(brokenRules([transfer, adopt(20, 8)])).toEqual(['ticket']);
  expect(brokenRules([transfer, held(10, 15), adopt(20)])).toEqual(['ticket']);
});
