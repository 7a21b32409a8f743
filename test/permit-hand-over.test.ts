// Permits on their way from one holder to the next.
import { LockNotHeldError } from 'latchwork';
import { describe, expect } from 'vitest';
import { sleep, staysPending, test, times } from './support/index.js';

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
});
