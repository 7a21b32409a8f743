// Whose hold `lock.unlock()` releases, where the caller is not simply the holder.
import { LockNotHeldError } from 'latchwork';
import { describe, expect } from 'vitest';
import { isAvailable, take } from '../support/primitives.js';
import { sleep, test, times, until } from '../support/index.js';

describe.concurrent('unlock() leaves alone', () => {
  for (const outer of ['withLock', 'lock']) {
    test(`the hold of ${outer} around a branch whose tryLock failed`, async ({ client, connect, name }) => {
      const lock = client.getLock(name);
      async function branch() {
        if (await lock.tryLock()) await sleep(30);
        return lock.unlock().catch((error) => error.code);
      }
      async function work() {
        expect(await times(2, branch)).toEqual([undefined, 'LOCK_NOT_HELD']);
        expect(await isAvailable(connect().getLock(name))).toBe(false);
      }
      await (outer === 'withLock' ? lock.withLock(work) : lock.lock().then(work));
    });
  }

  test('the hold around a non-reentrant lock that refused the holder', async ({ client, redis, name }) => {
    await client.getLock(name).lock();
    const inner = client.getLock(name, { reentrant: false });
    expect(await inner.tryLock()).toBeNull();
    await expect(inner.unlock()).rejects.toThrow(LockNotHeldError);
    expect(await redis.exists(name)).toBe(1);
  });

  test('the next holder, when it is called twice', async ({ client, redis, name }) => {
    const lock = client.getLock(name);
    await lock.lock();
    const successor = take(lock);
    await sleep(20);
    await lock.unlock();
    await successor;
    await expect(lock.unlock()).rejects.toThrow(LockNotHeldError);
    expect(await redis.exists(name)).toBe(1);
  });

  test('the next holder, when it is meant for a lease that has lapsed', async ({ client, redis, name }) => {
    const lock = client.getLock(name);
    await lock.lock({ leaseTime: 300 });
    await sleep(350);
    await lock.lock();
    await lock.unlock();
    await take(lock);
    await expect(lock.unlock()).rejects.toThrow(LockNotHeldError);
    expect(await redis.exists(name)).toBe(1);
  });
});

describe.concurrent('unlock() releases', () => {
  test('a re-entry that Promise.all awaited, and not the hold around it', async ({ client, redis, name }) => {
    await client.getLock(name).withLock(async () => {
      const locks = [client.getLock(name), client.getLock(`${name}:other`)];
      await Promise.all(locks.map((lock) => lock.lock()));
      for (const lock of locks) await lock.unlock();
      expect(client.getLock(name).getHoldCount()).toBe(1);
    });
    expect(await redis.exists(name, `${name}:other`)).toBe(0);
  });

  test('what a helper took, round after round', async ({ client, redis, name }) => {
    const lock = client.getLock(name);
    await lock.lock();
    await lock.unlock();
    for (let round = 0; round < 3; round++) {
      await take(lock);
      await lock.unlock();
      expect(await redis.exists(name)).toBe(0);
    }
  });

  test('the outer hold, after a MultiLock inside it has lapsed', async ({ client, redis, name }) => {
    await client.getLock(name).lock();
    await client.getMultiLock(name, `${name}:other`).lock({ leaseTime: 300 });
    await sleep(350);
    await client.getLock(name).unlock();
    await until(async () => (await redis.exists(name)) === 0, 3000);
  });
});
