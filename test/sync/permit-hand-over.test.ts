// Permits on their way from one holder to the next.
import { LockNotHeldError, RedisUnavailableError } from 'latchwork';
import { describe, expect } from 'vitest';
import { sleep, staysPending, test, times, within } from '../support/index.js';

describe.concurrent('permits', () => {
  test("are saved up for a large request that other clients' small ones would starve", async ({
    connect,
    name,
  }) => {
    const semaphoreOf = () => connect().getSemaphore(name, { permits: 2 });
    let served = false;
    const smallOnes = times(2, async (index) => {
      const semaphore = semaphoreOf();
      await sleep(50 * index);
      while (!served) await semaphore.withPermit(() => sleep(100));
    });
    await sleep(200);
    const large = semaphoreOf().withPermit({ permits: 2, waitTime: 5000 }, () => 'served');
    expect(await large.finally(() => (served = true))).toBe('served');
    await smallOnes;
  });

  test('still reach a waiter after the call behind it was granted too late', async ({
    start,
    server,
    connect,
    name,
  }) => {
    const proxy = await start.proxy(server.port);
    const semaphore = start.client({ redis: proxy.url }).getSemaphore(name);
    await semaphore.trySetPermits(1);
    proxy.delay({ replies: 60 }, 'commands');
    const large = semaphore.acquire(2);
    await expect(semaphore.withPermit({ leaseTime: 50 }, () => {})).rejects.toThrow(RedisUnavailableError);
    proxy.heal();
    await sleep(300);
    await connect().getSemaphore(name).addPermits(1);
    await within(3000, large);
    await semaphore.release(2);
  });

  test('can be released while the client closes', async ({ client, redis, name }) => {
    const semaphore = client.getSemaphore(name, { permits: 1 });
    await semaphore.acquire();
    const closed = client.close();
    expect(await staysPending(closed)).toBe(true);
    await semaphore.release();
    await closed;
    expect(await redis.get(name)).toBe('1');
  });

  test('are not invented by a release after the key was lost', async ({ client, redis, name }) => {
    const semaphore = client.getSemaphore(name, { permits: 2 });
    await semaphore.acquire(2);
    await redis.del(name);
    await times(2, () => semaphore.release());
    expect(await semaphore.availablePermits()).toBe(2);
  });

  test('keep few receipts, however many cycles there are', async ({ client, redis, name }) => {
    const semaphore = client.getSemaphore(name, { permits: 4 });
    await times(4, async () => {
      for (let cycle = 0; cycle < 100; cycle++) await semaphore.acquire().then(() => semaphore.release());
    });
    expect((await redis.keys(`latchwork_receipt:*${name}*`)).length).toBeLessThanOrEqual(4);
    expect(await semaphore.availablePermits()).toBe(4);
  });

  for (const readsId of ['before', 'after']) {
    test(`cannot be released by the id that a former holder read ${readsId} its release`, async ({
      client,
      name,
    }) => {
      const semaphore = client.getPermitExpirableSemaphore(name, { permits: 1 });
      const [first, second] = [semaphore.acquire(), semaphore.acquire()];
      const former = await first;
      const early = readsId === 'before' && former.id;
      await former.release();
      const heir = await second;
      await expect(semaphore.release(early || former.id)).rejects.toThrow(LockNotHeldError);
      await semaphore.release(heir.id);
    });
  }

  test('do not pass on after the semaphore has shrunk', async ({ client, name }) => {
    const semaphore = client.getPermitExpirableSemaphore(name, { permits: 1 });
    const [first, second] = [semaphore.acquire(), semaphore.tryAcquire({ waitTime: 500 })];
    const permit = await first;
    await semaphore.setPermits(0);
    await permit.release();
    expect(await second).toBeNull();
  });

  test('do not pass on if it shrank while they were being granted', async ({ client, name }) => {
    const semaphore = client.getPermitExpirableSemaphore(name, { permits: 1 });
    const [first, second] = [semaphore.acquire(), semaphore.tryAcquire({ waitTime: 500 })];
    await semaphore.setPermits(0);
    await (await first).release();
    expect(await second).toBeNull();
  });

  test("do not pass on with a former holder's extension", async ({ client, redis, name }) => {
    const semaphore = client.getPermitExpirableSemaphore(name, { permits: 1 });
    const [first, second] = [semaphore.acquire(), semaphore.acquire()];
    const former = await first;
    await former.extend('1h');
    await former.release();
    await second;
    const [, deadline] = await redis.zrange(`{${name}}:timeout`, 0, -1, 'WITHSCORES');
    expect(Number(deadline) - Date.now()).toBeLessThan(60_000);
  });
});
