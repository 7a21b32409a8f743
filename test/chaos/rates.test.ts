import { expect, test } from 'vitest';
import { NAMES, RATE_LIMIT } from '../../chaos/objects.js';
import { brokenRules, call } from './histories.js';

const { rate, per } = RATE_LIMIT;
const granted = (askedAt, settledAt, permits) =>
  call({ operation: 'rate', names: [NAMES.limiter], askedAt, settledAt, delta: -permits });

test('a window with more than the rate is found, wherever it starts', () => {
  const full = granted(per / 2, per / 2 + 1, rate);
  expect(brokenRules([full, granted(per, per + 1, 1)])).toEqual(['rate']);
  expect(brokenRules([full, granted(per, 2 * per, 1)])).toEqual([]);
  expect(brokenRules([full, { ...granted(per, per + 1, 1), outcome: 'busy' }])).toEqual([]);
});
