// Whom a waiter for several permits may hold back.
import { describe, expect } from 'vitest';
import { enter, promptly, startWait, subscribed } from '../support/primitives.js';
import { deferred, inNewFlow, sleep, staysPending, test, times, until } from '../support/index.js';

describe.concurrent('a waiter for several permits', () => {
  test.for(['the same', 'another'])(
    'of %s client holds back newcomers, but not a nested withPermit',
    async (whose, { client, connect, redis, name }) => {
      const semaphore = client.getSemaphore(name, { permits: 10 });
      const [inside, goOn] = [deferred(), deferred()];
      const outer = semaphore.withPermit(async () => {
        inside.resolve();
        await goOn.promise;
        return await semaphore.withPermit(() => semaphore.withPermit({ permits: 2 }, () => 'nested'));
      });
      await inside.promise;
      const other = enter((fn) => semaphore.withPermit(fn));
      await other.inside;
      const order = [];
      const large = (whose === 'another' ? connect() : client)
        .getSemaphore(name)
        .withPermit({ permits: 10 }, () => order.push('large'));
      await subscribed(redis, name);
      // A release starts the saving up.
      await other.leave();
      if (whose === 'another') await until(async () => (await redis.pttl(`latchwork_turn:{${name}}`)) > 200);
      const newcomer = semaphore.withPermit(() => order.push('newcomer'));
      expect(await staysPending(newcomer)).toBe(true);
      goOn.resolve();
      expect(await promptly(outer)).toBe('nested');
      await promptly(Promise.all([large, newcomer]));
      expect(order).toEqual(['large', 'newcomer']);
    },
  );

  test('does not hold back a caller that has acquired an expirable permit', async ({
    client,
    redis,
    name,
  }) => {
    const semaphore = client.getPermitExpirableSemaphore(name, { permits: 3 });
    const [inside, goOn] = [deferred(), deferred()];
    const holder = inNewFlow(async () => {
      const first = await semaphore.acquire();
      inside.resolve();
      await goOn.promise;
      const second = await semaphore.acquire();
      await Promise.all([first.release(), second.release()]);
    });
    await inside.promise;
    const large = semaphore.acquire(3);
    await subscribed(redis, name);
    expect(await semaphore.tryAcquire()).toBeNull();
    goOn.resolve();
    await promptly(holder);
    expect(await promptly(large)).toHaveLength(3);
  });

  test('lets a nested call that had to wait have the next free permit', async ({ client, redis, name }) => {
    const semaphore = client.getSemaphore(name, { permits: 2 });
    const other = enter((fn) => semaphore.withPermit(fn));
    const [inside, goOn] = [deferred(), deferred()];
    const outer = semaphore.withPermit(async () => {
      inside.resolve();
      await goOn.promise;
      await semaphore.withPermit(() => {});
    });
    await Promise.all([inside.promise, other.inside]);
    const large = semaphore.withPermit({ permits: 2 }, () => {});
    await subscribed(redis, name);
    goOn.resolve();
    expect(await staysPending(outer)).toBe(true);
    await other.leave();
    await promptly(Promise.all([outer, large]));
  });

  test('does not hold back a nested withPermit where there are no promise hooks', async ({
    start,
    server,
    name,
  }) => {
    const file = new URL('../fixtures/no-promise-hooks.js', import.meta.url);
    const child = start.child(file, { args: [server.url, name] });
    expect(await child.next(() => true)).toEqual(['nested', 'large']);
  });

  test('holds nobody back if leased permits cannot serve it', async ({ client, connect, redis, name }) => {
    const semaphore = client.getSemaphore(name, { permits: 1 });
    const large = startWait((options) => semaphore.acquire(2, options));
    await subscribed(redis, name);
    expect(await semaphore.tryAcquire()).toBe(true);
    await semaphore.release();
    await promptly(semaphore.acquire());

    const waiting = times(2, () => semaphore.withPermit(() => sleep(20)));
    expect(await staysPending(waiting)).toBe(true);
    await connect().getSemaphore(name).release();
    await promptly(waiting);
    await semaphore.addPermits(1);
    await promptly(large.result);
  });
});

test('no script reads more leases as their number grows', async ({ start }) => {
  const { url } = await start.server();
  const [redis, semaphore] = [start.raw(url), start.client({ redis: url }).getSemaphore('crowd')];
  const leases = (end) => Array.from({ length: 5000 }, (_, index) => [end, `holder-${index}*2`]).flat();
  await semaphore.trySetPermits(1);
  await redis.zadd('latchwork_leases:{crowd}', ...leases(Date.now() + 3_600_000));
  await redis.config('SET', 'slowlog-log-slower-than', 0);
  const large = startWait((options) => semaphore.acquire(10_000, options));
  await subscribed(redis, 'crowd');
  await semaphore.release();
  await until(async () => (await redis.pttl('latchwork_turn:{crowd}')) > 200);
  await large.cancel();
  const ranges = (await redis.slowlog('GET', 128))
    .map((entry) => entry[3])
    .filter(([name]) => name === 'zrange');
  expect(ranges.length).toBeGreaterThan(0);
  expect(ranges.filter(([, , from, to]) => to - from > 100 || to - from < 0)).toEqual([]);

  await redis.zadd('latchwork_leases:{crowd}', ...leases(1));
  await redis.config('RESETSTAT');
  expect(await semaphore.availablePermits()).toBe(10_002);
  const scripts = [...(await redis.info('commandstats')).matchAll(/cmdstat_eval\w*:calls=(\d+)/g)];
  expect(scripts.reduce((sum, [, calls]) => sum + Number(calls), 0)).toBeGreaterThanOrEqual(5);
});
