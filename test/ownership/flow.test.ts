// The edges of ownership by flow. The rules themselves are in the contract suite.
import { currentHold } from 'latchwork';
import { describe, expect } from 'vitest';
import { criticalSection, deferred, inNewFlow, test, times } from '../support/index.js';

describe('bind and run', () => {
  test('bind carries the flow, the arguments and `this` into a timer', async ({ client, name }) => {
    const lock = client.getLock(name);
    await lock.lock();
    const target = {
      method: client.bind(function (this: unknown, argument) {
        return [this, argument, lock.getHoldCount()];
      }),
    };
    const [inside, after] = await inNewFlow(() => [target.method(7), lock.getHoldCount()]);
    expect([inside, after]).toEqual([[target, 7, 1], 0]);
    await lock.unlock();
    expect(target.method(7)).toEqual([target, 7, 0]);
  });

  test("a callback that throws leaves the caller's flow as it was", async ({ client, name }) => {
    const lock = client.getLock(name);
    const hold = await lock.lock();
    expect(() => client.detach(expect.unreachable)).toThrow();
    expect(lock.isHeldByCurrentThread()).toBe(true);
    await inNewFlow(async () => {
      await expect((async () => hold.run(expect.unreachable))()).rejects.toThrow();
      expect(lock.isHeldByCurrentThread()).toBe(false);
    });
  });

  test('currentHold is the innermost hold of the flow', async ({ client, name }) => {
    expect(currentHold()).toBeUndefined();
    await client.getLock(name).withLock(async (outer) => {
      await client.getLock(`${name}-inner`).withLock((inner) => expect(currentHold()).toBe(inner));
      expect(currentHold()).toBe(outer);
      expect(await inNewFlow(currentHold)).toBeUndefined();
    });
    expect(currentHold()).toBeUndefined();
  });
});

describe('no false re-entry', () => {
  test('through another client', async ({ client, connect, name }) => {
    await client.getLock(name).lock();
    expect(await connect().getLock(name).tryLock()).toBeNull();
  });

  test('through the lock() that a detached callback returns', async ({ client, name }) => {
    const lock = client.getLock(name);
    await client.detach(() => lock.lock());
    expect(lock.isHeldByCurrentThread()).toBe(false);
    expect(await lock.tryLock()).toBeNull();
  });

  test('those who await one and the same lock() share its hold, and re-enter one at a time', async ({
    client,
    name,
  }) => {
    const [lock, section] = [client.getLock(name), criticalSection()];
    const cached = lock.lock();
    await times(3, () =>
      inNewFlow(async () => {
        await cached;
        await lock.withLock(() => section.visit());
      }),
    );
    expect(section).toMatchObject({ peak: 1, visits: 3 });
  });

  const chains = {
    then: (promise) => promise.then((hold) => hold),
    catch: (promise) => promise.catch(() => {}),
    finally: (promise) => promise.finally(() => {}),
  };
  for (const [title, derive] of Object.entries(chains)) {
    test(`through a cached chain that a stranger awaits later: ${title}`, async ({ client, name }) => {
      const lock = client.getLock(name);
      let cached;
      const heldAfterAwaiting = async () => {
        await (cached ??= derive(lock.lock()));
        return lock.isHeldByCurrentThread();
      };
      const [first, whilePending] = [inNewFlow(heldAfterAwaiting), inNewFlow(heldAfterAwaiting)];
      expect([await first, await whilePending, await inNewFlow(heldAfterAwaiting)]).toEqual([
        true,
        false,
        false,
      ]);
    });
  }

  test('for a call that a helper forgets as it returns with the hold', async ({ client, name }) => {
    const lock = client.getLock(name);
    const tryIt = async () => await lock.tryLock();
    const open = async () => ({ hold: await lock.lock(), attempt: tryIt() });
    expect(await (await open()).attempt).toBeNull();
  });

  test('through a promise that the holder resolves', async ({ client, name }) => {
    const [lock, gate] = [client.getLock(name), deferred()];
    const stranger = gate.promise.then(() => lock.isHeldByCurrentThread());
    await lock.lock();
    gate.resolve();
    expect(await stranger).toBe(false);
  });

  test('for the next local waiter, or the holder that handed over to it', async ({ client, name }) => {
    const [lock, section] = [client.getLock(name), criticalSection()];
    await times(8, async () => {
      for (let round = 0; round < 25; round++) {
        await lock.lock();
        expect(lock.getHoldCount()).toBe(1);
        await (round % 5 ? null : section.visit(1));
        await lock.unlock();
        expect(lock.isHeldByCurrentThread()).toBe(false);
      }
    });
    expect(section).toMatchObject({ peak: 1, visits: 40 });
  });

  test('for requests started in a loop with no await between', async ({ client, name }) => {
    const lock = client.getLock(name);
    const holds = await Promise.all([lock.tryLock(), lock.tryLock(), lock.tryLock()]);
    expect(holds.filter(Boolean)).toHaveLength(1);
  });
});

describe('a limit that is not reported', () => {
  test('a then callback that returns no promise goes on in the last call that it starts', async ({
    client,
    name,
  }) => {
    const [lock, entered] = [client.getLock(name), deferred<number>()];
    const audit = async () => entered.resolve(await lock.withLock(() => lock.getHoldCount()));
    void lock.lock().then(() => void audit());
    expect(await entered.promise).toBe(2);
  });

  test('a branch that does not lock again overlaps one that does', async ({ client, name }) => {
    const [lock, section] = [client.getLock(name), criticalSection()];
    const entered = deferred();
    const nested = () => lock.withLock(() => (entered.resolve(), section.visit(20)));
    await lock.withLock(() => Promise.all([nested(), entered.promise.then(() => section.visit())]));
    expect(section.peak).toBe(2);
  });
});

test("a reader's forgotten call for the write lock is refused as an upgrade", async ({ client, name }) => {
  const pair = client.getReadWriteLock(name);
  const { forgotten } = await pair.readLock().withLock(() => ({
    forgotten: pair
      .writeLock()
      .lock()
      .catch((error) => error.code),
  }));
  expect(await forgotten).toBe('LOCK_UPGRADE');
});

test('a flow holds many locks and releases them in any order', async ({ client, redis, name }) => {
  const locks = Array.from({ length: 50 }, (_, index) => client.getLock(`${name}-${index}`));
  for (const lock of locks) await lock.lock();
  for (const [index, lock] of locks.entries()) {
    await lock.unlock();
    expect(locks.filter((other) => other.isHeldByCurrentThread())).toEqual(locks.slice(index + 1));
  }
  expect(await redis.keys(`${name}-*`)).toEqual([]);
});

test('the holder is no longer one as soon as its lease ends, with no timer run', async ({ client, name }) => {
  const lock = client.getLock(name);
  await lock.lock({ leaseTime: 300 });
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
  expect([lock.isHeldByCurrentThread(), lock.getHoldCount()]).toEqual([false, 0]);
});
