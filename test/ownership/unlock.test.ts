// Whose hold `lock.unlock()` releases, where the caller is not simply the holder.
import { LockNotHeldError } from 'latchwork';
import pRetry from 'p-retry';
import { __awaiter } from 'tslib';
import { describe, expect } from 'vitest';
import { isAvailable, take } from '../support/primitives.js';
import { aborted, deferred, inNewFlow, sleep, test, times, until } from '../support/index.js';

const outcome = (lock) =>
  lock.unlock().then(
    () => 'released',
    (error) => error.code,
  );

/** Each runs beside another request that holds the same lock object, and comes to call `unlock()`. */
const BYSTANDERS = {
  'a request whose validation threw before lock()': async () => await sleep(20),
  'a request that unlocks once too often': async (lock) => {
    await sleep(1);
    if (await lock.tryLock()) await lock.unlock();
    await sleep(20);
  },
  'a request whose tryLock failed': async (lock, held) => (await held, await lock.tryLock()),
  'a request that gave up waiting in a race': async (lock, held) => {
    await held;
    await Promise.race([lock.lock({ signal: AbortSignal.timeout(20) }), sleep(5)]);
  },
  'a request that awaits what the holder resolves': async (_, held) => await held,
};

/** Each takes the lock for its caller, and gives the hold. */
const HELPERS = {
  'a helper': async (lock) => await lock.lock(),
  'a helper that returns the promise': async (lock) => lock.lock(),
  'a helper that awaits before and after': async (lock) => (
    await sleep(5),
    [await lock.lock(), await sleep(1)][0]
  ),
  'two helpers': async (lock) => await (async () => (await sleep(5), await lock.lock()))(),
  'a helper that awaits, and returns the promise': async (lock) => (await sleep(5), lock.lock()),
  'a downlevelled helper': (lock) =>
    __awaiter(undefined, undefined, undefined, function* () {
      return yield lock.lock();
    }),
  'p-retry': (lock) => pRetry(() => lock.lock()),
  'Promise.all': async (lock) => (await Promise.all([lock.lock(), sleep(15)]))[0],
  'Promise.race': (lock) => Promise.race([lock.lock(), sleep(9000, 0, { ref: false })]),
  'a timer, which resolves a promise as its last act': (lock) =>
    new Promise((resolve) => setTimeout(() => lock.lock().then(resolve))),
  'another request, whose promise it adopts': (lock) => take(lock),
};

// One test at a time, so that the promise hooks are off until the case itself locks.
describe.each(['an idle process', 'a busy process', 'a flow that holds another lock'])('in %s', (setting) => {
  async function run({ client, name }, scene) {
    const other = client.getLock(`${name}-other`);
    if (setting.includes('busy')) await take(other);
    if (setting.includes('idle')) await sleep(5);
    await inNewFlow(() => (setting.includes('flow') ? other.withLock(scene) : scene()));
  }

  for (const [title, standBy] of Object.entries(BYSTANDERS)) {
    test(`unlock() refuses ${title}`, async ({ client, name }) => {
      const [lock, held, tried] = [client.getLock(name), deferred(), deferred()];
      const holder = sleep(10).then(async () => {
        await lock.lock();
        held.resolve();
        await tried.promise;
        return outcome(lock);
      });
      await run({ client, name }, async () => {
        await standBy(lock, held.promise);
        await held.promise;
        expect(await outcome(lock)).toBe('LOCK_NOT_HELD');
        tried.resolve();
      });
      expect(await holder).toBe('released');
    });
  }

  for (const [title, open] of Object.entries(HELPERS)) {
    test(`unlock() refuses the caller of ${title}, and points to the hold`, ({ client, redis, name }) =>
      run({ client, name }, async () => {
        const lock = client.getLock(name);
        const hold = await open(lock);
        await expect(lock.unlock()).rejects.toThrow('call unlock() on the Hold');
        expect(await redis.exists(name)).toBe(1);
        await inNewFlow(() => hold.unlock());
        expect(await redis.exists(name)).toBe(0);
      }));
  }

  for (const delay of [0, 10]) {
    test(`unlock() refuses a stranger who awaits a cached helper that locks after ${delay} ms`, ({
      client,
      name,
    }) =>
      run({ client, name }, async () => {
        const lock = client.getLock(name);
        const open = async () => (delay > 0 && (await sleep(delay)), await lock.lock());
        const { cached } = await inNewFlow(() => ({ cached: open() }));
        await cached;
        expect(await outcome(lock)).toBe('LOCK_NOT_HELD');
      }));
  }

  test('unlock() refuses a call that the holder does not await', ({ client, name }) =>
    run({ client, name }, async () => {
      const [lock, outcomes] = [client.getLock(name), [] as string[]];
      const forgotten = async () => (await sleep(2), outcomes.push(await outcome(lock)));
      await lock.lock();
      void forgotten();
      forgotten().catch(expect.unreachable);
      await until(() => outcomes.length === 2);
      expect([...outcomes, await outcome(lock)]).toEqual(['LOCK_NOT_HELD', 'LOCK_NOT_HELD', 'released']);
    }));

  test('unlock() tells once of a lease that has run out', ({ client, name }) =>
    run({ client, name }, async () => {
      const lock = client.getLock(name);
      await aborted((await lock.lock({ leaseTime: 100 })).signal);
      await sleep(5);
      expect([await outcome(lock), await outcome(lock)]).toEqual(['LOCK_LOST', 'LOCK_NOT_HELD']);
    }));
});

describe.concurrent('unlock() leaves alone', () => {
  test("the hold around a helper's re-entry", async ({ client, redis, name }) => {
    const lock = client.getLock(name);
    await lock.withLock(async () => {
      const inner = await HELPERS['a helper'](lock);
      expect(await outcome(lock)).toBe('LOCK_NOT_HELD');
      await inner.unlock();
      expect(lock.getHoldCount()).toBe(1);
    });
    expect(await redis.exists(name)).toBe(0);
  });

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
  const ways = {
    'in a helper that the holder awaits': async (lock) => (await sleep(1), await lock.unlock()),
    'in a helper whose promise another returns': async (lock) =>
      (async () => (await null, await lock.unlock()))(),
    'in a finally that the holder awaits': (lock) => sleep(1).finally(() => lock.unlock()),
  };
  for (const [title, release] of Object.entries(ways)) {
    test(title, async ({ client, redis, name }) => {
      const lock = client.getLock(name);
      await lock.lock();
      await release(lock);
      expect(await redis.exists(name)).toBe(0);
    });
  }

  test('in a finally that the holder attached before it returned', async ({ client, name }) => {
    const [lock, released] = [client.getLock(name), deferred<string>()];
    await inNewFlow(async () => {
      await lock.lock();
      sleep(5).finally(() => released.resolve(outcome(lock)));
    });
    expect(await released.promise).toBe('released');
  });

  test('for a function that runs it before its first await, awaited or not', async ({ client, name }) => {
    const lock = client.getLock(name);
    await lock.lock();
    const forgotten = outcome(lock);
    await sleep(5);
    expect([await forgotten, await outcome(lock)]).toEqual(['released', 'LOCK_NOT_HELD']);
  });

  test('the outer hold, after a MultiLock inside it has lapsed', async ({ client, redis, name }) => {
    await client.getLock(name).lock();
    await client.getMultiLock(name, `${name}:other`).lock({ leaseTime: 300 });
    await sleep(350);
    await client.getLock(name).unlock();
    await until(async () => (await redis.exists(name)) === 0, 3000);
  });
});
