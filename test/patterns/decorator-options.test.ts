import { DistributedLock, LockLostError, RunOnce, currentHold } from 'latchwork';
import { describe, expect } from 'vitest';
import { criticalSection, staysPending, test, times } from '../support/index.js';
import { expectBadInput, expectLoss, isAvailable, take } from '../support/primitives.js';

const decorated = (decorator, method) => decorator(method, { kind: 'method' });

describe.concurrent('@DistributedLock', () => {
  test('maxHoldTime ends the hold of a method that hangs', async ({ client, name }) => {
    const hang = decorated(DistributedLock({ client, name, maxHoldTime: 300 }), () =>
      expectLoss(currentHold().signal),
    );
    await expect(hang()).rejects.toThrow(LockLostError);
  });

  test('fenced gives rising tokens, which a nested call shares', async ({ client, name }) => {
    const fenced = DistributedLock({ client, name, fenced: true });
    const inner = decorated(fenced, async () => currentHold().token);
    const outer = decorated(fenced, async () => [currentHold().token, await inner()]);
    const [token, nested] = await outer();
    expect(nested).toBe(token);
    expect(await client.getFencedLock(name).getToken()).toBe(token);
    expect(await inner()).toBeGreaterThan(token);
  });

  test.for([false, true])(
    'several names are taken together in any order, with fair: %s',
    async (fair, { connect, name }) => {
      const section = criticalSection();
      const transfers = [connect(), connect()].map((client) =>
        decorated(DistributedLock({ client, name: (...ids) => ids.map((id) => name + id), fair }), () =>
          section.visit(),
        ),
      );
      await times(12, (index) => transfers[index % 2](...(index % 3 ? 'ab' : 'bca')));
      expect(section).toMatchObject({ peak: 1, visits: 12 });
    },
  );

  test('a fixed list waits for each name, and a nested call on one of them re-enters', async ({
    client,
    connect,
    name,
  }) => {
    const names = [`${name}:a`, `${name}:b`];
    const rival = connect();
    const hold = await take(rival.getLock(names[1]));
    const inner = decorated(DistributedLock({ client, name: names[0] }), () =>
      Promise.all(names.map((each) => isAvailable(rival.getLock(each)))),
    );
    const call = decorated(DistributedLock({ client, name: names }), async () => await inner())();
    expect(await staysPending(call)).toBe(true);
    await hold.unlock();
    expect(await call).toEqual([false, false]);
  });

  test('refuses bad input before it writes', async ({ client, redis, name }) => {
    for (const bad of [{ maxHoldTime: 0 }, { fenced: 'yes' }, { fenced: true, fair: true }]) {
      await expectBadInput(() => DistributedLock({ client, name, ...bad }));
    }
    for (const [names, fenced] of [[[]], [[name, '']], [[name, 7]], [[[name]]], [[name], true]]) {
      await expectBadInput(() => DistributedLock({ client, name: names, fenced }));
      await expectBadInput(decorated(DistributedLock({ client, name: () => names, fenced }), async () => {}));
    }
    expect(await redis.keys(`*${name}*`)).toEqual([]);
  });
});

describe.concurrent('@RunOnce', () => {
  test('one call runs, and the others give undefined', async ({ client, connect, name }) => {
    const results = await times(4, () => {
      const options = { client: (self) => self.locks, name: (id) => name + id, within: '1m' };
      const report = decorated(RunOnce(options), async (id) => [id, currentHold().signal.aborted]);
      return report.call({ locks: connect() }, 7);
    });
    expect(results.sort()).toEqual([[7, false], undefined, undefined, undefined]);
    expect(await client.runOnce(`${name}7`, { within: '1m' }, () => {})).toEqual({ ran: false });
  });

  test('a call that throws passes its error on and still counts', async ({ client, name }) => {
    const report = decorated(RunOnce({ client, name, within: '1m' }), () =>
      Promise.reject(new Error('mine')),
    );
    await expect(report()).rejects.toThrow('mine');
    expect(await report()).toBeUndefined();
  });

  test('refuses bad options where it is declared', async ({ client, name }) => {
    for (const bad of [
      {},
      { within: 0 },
      { within: '60' },
      { within: 1000, tick: 0 },
      { within: 1000, name: [name] },
    ]) {
      await expectBadInput(() => RunOnce({ client, name, ...bad }));
    }
  });
});
