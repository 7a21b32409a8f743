import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect } from 'vitest';
import { inNewFlow, test, until } from '../support/index.js';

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

test.for(['lapsed', 'was never sent'])(
  'a RedLock keeps nothing of a call that %s',
  async (ending, { connect, name }) => {
    setFlagsFromString('--expose-gc');
    const collect = runInNewContext('gc');
    const client = connect();
    const lock = client.getRedLock(client.getLock(name));
    await lock.isLocked();
    const kept = await inNewFlow(async () => {
      const controller = new AbortController();
      const locking = lock.lock({ leaseTime: 300, signal: controller.signal });
      if (ending !== 'lapsed') controller.abort('cancelled');
      await locking.catch((reason) => expect(reason).toBe('cancelled'));
      return new WeakRef(controller.signal);
    });
    await until(() => (collect(), kept.deref() === undefined), 3000);
    expect(await lock.isLocked()).toBe(false);
  },
);
