import { expect, test } from 'vitest';
import { brokenRules, call } from './histories.js';

const rulesFor = (round) => brokenRules([call({ operation: 'round', settledAt: 10, round })]);

test('a round must count each id once, and end as it was made to', () => {
  expect(rulesFor({ count: 1, fails: false, opened: true })).toEqual([]);
  expect(rulesFor({ count: 1, fails: true, opened: false })).toEqual([]);
  expect(rulesFor({ count: 0, fails: false, opened: true })).toEqual(['round']);
  expect(rulesFor({ count: 1, fails: true, opened: true })).toEqual(['round']);
  expect(rulesFor({ count: 1, fails: false, opened: false })).toEqual(['round']);
});
