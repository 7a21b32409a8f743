/* global test, expect, jest, afterEach */
/* eslint-disable @typescript-eslint/no-require-imports */
const checkExclusion = require('./exclusion.cjs');

afterEach(() => jest.useRealTimers().resetModules());

test.each(['before', 'after'])(
  'fake timers that are installed %s the import',
  async (when) => {
    if (when === 'after') require('latchwork');
    jest.useFakeTimers();
    await checkExclusion(require('latchwork'));
    const tick = jest.fn();
    process.nextTick(tick);
    jest.runAllTicks();
    expect(tick).toHaveBeenCalled();
  },
  20_000,
);

test('a mocked ioredis', () => {
  jest.doMock('ioredis');
  expect(jest.isMockFunction(require('ioredis'))).toBe(true);
  expect(require('latchwork').LockTimeoutError).toBeDefined();
  jest.resetModules().doMock('ioredis', () => jest.fn());
  expect(require('latchwork').LockTimeoutError).toBeDefined();
});
