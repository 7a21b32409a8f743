// Releases and count-downs that must not be lost.
import { describe, expect } from 'vitest';
import { promptly, subscribed } from '../support/primitives.js';
import { staysPending, test } from '../support/index.js';

describe.concurrent('giving back', () => {
  test("is waited for by close, whatever another semaphore's releases", async ({ client, redis, name }) => {
    const pool = client.getSemaphore(name, { permits: 1 });
    await pool.acquire();
    await client.getSemaphore(`${name}:jobs`).release();
    const closed = client.close();
    expect(await staysPending(closed)).toBe(true);
    await pool.release();
    await promptly(closed);
    expect(await redis.get(name)).toBe('1');
  });

  test('is waited for by close, while the holder of a permit takes a lock', async ({ client, name }) => {
    let closed;
    const result = await client.getSemaphore(name, { permits: 1 }).withPermit(async () => {
      closed = client.close();
      await staysPending(closed, 20);
      return await client.getLock(`${name}:ledger`).withLock(() => 'written');
    });
    expect(result).toBe('written');
    await promptly(closed);
  });

  test('rides out a full memory, and counts once', async ({ start }) => {
    const { url } = await start.server();
    const [redis, client] = [start.raw(url), start.client({ redis: url })];
    const pool = client.getSemaphore('pool', { permits: 2 });
    const seats = client.getPermitExpirableSemaphore('seats', { permits: 1 });
    const [last, byId] = ['last', 'byId'].map((name) => client.getCountDownLatch(name));
    const [{ id }] = await Promise.all([
      seats.acquire({ leaseTime: '1m' }),
      pool.acquire(),
      last.trySetCount(1),
      byId.trySetCount(3),
    ]);
    const elsewhere = start.client({ redis: url }).getPermitExpirableSemaphore('seats');

    await redis.config('SET', 'maxmemory', 1);
    const opened = last.await();
    await subscribed(redis, 'last');
    const given = Promise.all([pool.release(), byId.countDown(), byId.countDown('a')]);
    expect(await staysPending(given, 500)).toBe(true);
    const others = Promise.all([last.countDown(), elsewhere.release(id)]);
    await staysPending(others);
    await redis.config('SET', 'maxmemory', 0);
    await Promise.all([given, others]);
    expect([await opened, ...(await redis.mget('pool', 'seats', 'byId'))]).toEqual([true, '2', '1', '1']);
  });
});
