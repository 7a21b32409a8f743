import { LockLostError, LockTimeoutError } from 'latchwork';
import { describe, expect } from 'vitest';
import {
  LEASE,
  contend,
  enter,
  expectBadInput,
  expectLoss,
  promptly,
  startWait,
  startWorker,
  subscribed,
  withResends,
} from '../support/primitives.js';
import { describeWakeUps } from '../support/wake-ups.js';
import { sleep, staysPending, test, times, until, within } from '../support/index.js';

const lease = (semaphore, options = {}) => enter((fn) => semaphore.withPermit(options, fn));

describeWakeUps({
  block: async (client, name) => () => client.getSemaphore(name).release(),
  wait: (client, name) => client.getSemaphore(name).tryAcquire(1, { waitTime: '1m' }),
});

describe.concurrent('Semaphore', () => {
  test("a dead process's leased permits come back, and a live one keeps its own", async ({
    connect,
    start,
    server,
    name,
  }) => {
    const semaphore = connect({ watchdogTimeout: LEASE }).getSemaphore(name);
    await semaphore.trySetPermits(3);
    const worker = await startWorker(start, server.url, { watchdogTimeout: LEASE });
    await worker.run('hold', { kind: 'semaphore', name, permits: 2 });
    const survivor = lease(semaphore);
    await survivor.inside;

    const waiting = connect().getSemaphore(name).acquire(2);
    expect(await staysPending(waiting, 2.5 * LEASE)).toBe(true);
    await worker.kill();
    await within(LEASE + 2500, waiting);
    expect(await semaphore.availablePermits()).toBe(0);
    await survivor.leave();
    expect(await semaphore.availablePermits()).toBe(1);
  });

  test('processes never hold more than the permits between them', async ({
    client,
    start,
    server,
    redis,
    name,
  }) => {
    await client.getSemaphore(name).trySetPermits(3);
    const targets = [1, 1, 2].map((permits) => ({ kind: 'semaphore', name, permits }));
    const { peak } = await contend({ start, server, redis }, targets);
    expect(peak('semaphore')).toBe(3);
    expect(await redis.keys(`*${name}*timeout*`)).toEqual([]);
    expect(await redis.get(name)).toBe('3');
  });

  test('acquire and release move a count that nobody owns', async ({ client, connect, redis, name }) => {
    const semaphore = client.getSemaphore(name);
    expect(await semaphore.availablePermits()).toBe(0);
    expect(await semaphore.tryAcquire()).toBe(false);
    expect(await redis.exists(name)).toBe(0);

    expect(await semaphore.trySetPermits(3)).toBe(true);
    expect(await semaphore.trySetPermits(9)).toBe(false);
    await semaphore.acquire(2);
    expect(await semaphore.tryAcquire(2)).toBe(false);
    expect(await semaphore.tryAcquire()).toBe(true);
    expect(await semaphore.trySetPermits(9)).toBe(false);
    await connect().getSemaphore(name).release(5);
    expect([await redis.get(name), await redis.pttl(name)]).toEqual(['5', -1]);

    expect(await semaphore.drainPermits()).toBe(5);
    expect(await semaphore.drainPermits()).toBe(0);
    await semaphore.delete();
    expect(await redis.exists(name)).toBe(0);
  });

  test('counts beyond 32 bits stay exact', async ({ client, redis, name }) => {
    const semaphore = client.getSemaphore(name);
    const outcome = await semaphore.trySetPermits(2 ** 50 + 1).catch((error) => error);
    if (outcome instanceof RangeError) return expect(await redis.exists(name)).toBe(0);
    await semaphore.acquire(2 ** 49);
    expect(await semaphore.availablePermits()).toBe(2 ** 49 + 1);
  });

  test('zero permits are granted and released without changing anything', async ({ client, name }) => {
    const semaphore = client.getSemaphore(name);
    expect(await semaphore.tryAcquire(0)).toBe(true);
    await semaphore.release(0);
    expect(await semaphore.availablePermits()).toBe(0);
  });

  test('the permits option sets a missing count once, however many clients race', async ({
    connect,
    redis,
    name,
  }) => {
    const grants = await times(6, () => connect().getSemaphore(name, { permits: 2 }).tryAcquire());
    expect(grants.filter(Boolean)).toHaveLength(2);

    const larger = connect().getSemaphore(name, { permits: 5 });
    expect(await larger.availablePermits()).toBe(3);
    await redis.del(name);
    expect(await larger.availablePermits()).toBe(5);
    await redis.del(name);
    expect(await larger.withPermit({ permits: 2 }, () => redis.get(name))).toBe('3');
  });

  test.for(['release', 'addPermits', 'trySetPermits'])(
    '%s wakes as many waiters as it can serve',
    async (method, { client, connect, redis, name }) => {
      const [near, far] = [connect(), connect()].map((each) => each.getSemaphore(name));
      const waiting = Promise.all([near.acquire(2), near.acquire(), near.acquire(), far.acquire()]);
      await subscribed(redis, name);
      expect(await staysPending(waiting)).toBe(true);
      await client.getSemaphore(name)[method](5);
      await promptly(waiting);
      expect(await redis.get(name)).toBe('0');
    },
  );

  test('a waiter for several takes none until it can have them all', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const semaphore = client.getSemaphore(name);
    const waiting = connect().getSemaphore(name).acquire(2);
    await subscribed(redis, name);
    await semaphore.release();
    expect(await staysPending(waiting)).toBe(true);
    expect(await semaphore.availablePermits()).toBe(1);
    await semaphore.release();
    await promptly(waiting);
    expect(await semaphore.availablePermits()).toBe(0);
  });

  test("a waiter for several is not starved by its own client's small ones", async ({ client, name }) => {
    const semaphore = client.getSemaphore(name, { permits: 3 });
    let turns = 0;
    let isDone = false;
    const stream = times(6, async (index) => {
      while (!isDone) await semaphore.withPermit(() => sleep(5 + 2 * index, turns++));
    });
    await until(() => turns > 10);
    const large = semaphore.withPermit({ permits: 3, waitTime: '4s' }, () => semaphore.availablePermits());
    expect(await large.finally(() => (isDone = true))).toBe(0);
    await stream;
  });

  test('a large waiter that gives up lets the small one behind it in', async ({ client, redis, name }) => {
    const semaphore = client.getSemaphore(name, { permits: 2 });
    await lease(semaphore).inside;
    const large = startWait((options) => semaphore.acquire(2, options));
    await subscribed(redis, name);
    const small = semaphore.acquire();
    expect(await staysPending(small)).toBe(true);
    await large.cancel();
    await promptly(small);
    expect(await semaphore.availablePermits()).toBe(0);
  });

  test('a wait that times out takes nothing', async ({ client, name }) => {
    const semaphore = client.getSemaphore(name, { permits: 1 });
    await expect(semaphore.acquire(2, { waitTime: 100 })).rejects.toThrow(LockTimeoutError);
    expect(await semaphore.tryAcquire(2, { waitTime: '100ms' })).toBe(false);
    await semaphore.release();
    await sleep(100);
    expect(await semaphore.availablePermits()).toBe(2);
  });

  test('permits granted to a waiter that has just aborted go to the one behind it', async ({
    client,
    connect,
    proxy,
    redis,
    name,
  }) => {
    const semaphore = connect({ redis: proxy.url }).getSemaphore(name);
    const first = startWait((options) => semaphore.acquire(2, options));
    await subscribed(redis, name);
    const second = semaphore.acquire(2);
    expect(await staysPending(second)).toBe(true);

    proxy.blackHole('commands');
    const requests = proxy.record();
    await client.getSemaphore(name).release(2);
    await until(() => requests.some((request) => request.includes(name)));
    await first.cancel();
    proxy.heal();
    await promptly(second);
    expect(await semaphore.availablePermits()).toBe(0);
  });

  test('an abandoned acquisition that lands after its giving back takes nothing', async ({
    connect,
    proxy,
    redis,
    name,
  }) => {
    const semaphore = connect({ redis: proxy.url }).getSemaphore(name, { permits: 3 });
    await semaphore.acquire();
    const straggler = proxy.holdRequest(name, { disconnect: true });
    const wait = startWait((options) => semaphore.acquire(2, options));
    await straggler.caught;
    await wait.cancel();
    await semaphore.availablePermits();
    await sleep(200);
    await straggler.deliver();
    await until(async () => (await redis.get(name)) === '2', 3000);
    await sleep(200);
    expect(await redis.get(name)).toBe('2');
  });

  test('every resent change takes effect once, and gives its first answer', async ({
    connect,
    proxy,
    redis,
  }) => {
    const client = connect({ redis: proxy.url });
    await withResends(proxy, async (name, resend) => {
      const semaphore = client.getSemaphore(name);
      expect(await resend(() => semaphore.trySetPermits(5))).toBe(true);
      await resend(() => semaphore.acquire(2));
      expect(await redis.get(name)).toBe('3');
      expect(await resend(() => semaphore.tryAcquire(3))).toBe(true);
      await resend(() => semaphore.release(2));
      await resend(() => semaphore.addPermits(4));
      expect(
        await resend(
          () => semaphore.drainPermits(),
          () => redis.incrby(name, 3),
        ),
      ).toBe(6);
      expect(await redis.get(name)).toBe('3');

      const holder = lease(semaphore);
      await holder.inside;
      await resend(holder.leave);
      expect(await resend(() => semaphore.withPermit(() => redis.get(name)))).toBe('2');
      expect(await redis.get(name)).toBe('3');

      await resend(
        () => semaphore.delete(),
        () => redis.set(name, 7),
      );
      expect(await redis.get(name)).toBe('7');
      await resend(
        () => semaphore.setPermits(4),
        () => connect().getSemaphore(name).setPermits(6),
      );
      await resend(
        () => client.getSemaphore(name, { permits: 8 }).availablePermits(),
        () => connect().getSemaphore(name).setPermits(9),
      );
      expect(await redis.get(name)).toBe('9');
    });
  });

  test('withPermit is not reentrant, and gives permits back when its callback throws', async ({
    client,
    name,
  }) => {
    const semaphore = client.getSemaphore(name, { permits: 3 });
    const failure = new Error('mine');
    const nested = semaphore.withPermit({ permits: 2 }, () =>
      semaphore.withPermit(async () => {
        expect(await semaphore.availablePermits()).toBe(0);
        throw failure;
      }),
    );
    await expect(nested).rejects.toBe(failure);
    expect(await semaphore.availablePermits()).toBe(3);
  });

  test('permits that expired come back once, though their holder releases too', async ({ client, name }) => {
    const semaphore = client.getSemaphore(name, { permits: 2 });
    const late = lease(semaphore, { permits: 2, leaseTime: 400 });
    await expectLoss((await late.inside).signal);
    await promptly(semaphore.acquire());
    await expect(late.leave()).rejects.toThrow(LockLostError);
    expect(await semaphore.availablePermits()).toBe(1);
  });

  test('a holder from before a delete adds nothing to the new count', async ({ client, name }) => {
    const semaphore = client.getSemaphore(name, { permits: 2 });
    const stale = lease(semaphore);
    await stale.inside;
    await semaphore.delete();
    expect(await semaphore.availablePermits()).toBe(2);
    await expect(stale.leave()).rejects.toThrow(LockLostError);
    expect(await semaphore.availablePermits()).toBe(2);
  });

  test('refuses bad input before it writes', async ({ client, redis, name }) => {
    const semaphore = client.getSemaphore(name, { permits: 2 });
    for (const count of [1.5, -1, NaN, Infinity, 2 ** 53, '2', null, { waitTime: 5 }]) {
      for (const method of ['acquire', 'tryAcquire', 'release', 'trySetPermits', 'setPermits']) {
        await expectBadInput(() => semaphore[method](count));
      }
      await expectBadInput(() => semaphore.withPermit({ permits: count }, () => {}));
      await expectBadInput(() => client.getSemaphore(name, { permits: count }));
    }
    for (const count of [1.5, NaN, '2', undefined]) await expectBadInput(() => semaphore.addPermits(count));
    for (const options of [10, { waitTime: -1 }, { timeout: 5 }, { leaseTime: 1000 }]) {
      await expectBadInput(() => semaphore.tryAcquire(1, options));
    }
    for (const expiresIn of [0, -1, '30', 'soon', Infinity, null]) {
      await expectBadInput(() => client.getSemaphore(name, { expiresIn }));
    }
    await expectBadInput(() => semaphore.trySetPermits());
    await expectBadInput(() => semaphore.withPermit({ leaseTime: 0 }, () => {}));
    await expectBadInput(() => semaphore.withPermit({}));
    await expectBadInput(() => client.getSemaphore(name, 2));
    await expectBadInput(() => client.getSemaphore(''));
    expect(await redis.keys(`*${name}*`)).toEqual([]);
  });
});
