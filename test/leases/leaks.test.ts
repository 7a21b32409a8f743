import { expect } from 'vitest';
import { test } from '../support/index.js';

test('a long loop and many names leave no memory, timer or key behind', async ({
  start,
  server,
  redis,
  name,
}) => {
  const child = start.child<Record<string, number>>(new URL('../fixtures/at-rest.js', import.meta.url), {
    args: [server.url, name],
    execArgv: ['--expose-gc'],
  });
  const { bytesPerCycle, bytesPerName, timers } = await child.next();
  // The smallest thing that could be kept for each, a map entry or a list node, is larger than this.
  expect(bytesPerCycle).toBeLessThan(40);
  expect(bytesPerName).toBeLessThan(40);
  expect(timers).toBe(0);
  expect(await child.exited).toEqual({ code: 0, signal: null });
  expect(child.output).toBe('');
  expect(await redis.dbsize()).toBe(0);
}, 60_000);
