import { LatchworkError, LockLostError, LockTimeoutError } from 'latchwork';
import { describe, expect } from 'vitest';
import {
  LEASE,
  contend,
  expectBadInput,
  expectLoss,
  permanentKeys,
  promptly,
  startWorker,
  subscribed,
  withResends,
} from '../support/primitives.js';
import { describeWakeUps } from '../support/wake-ups.js';
import { sleep, staysPending, test, times, within } from '../support/index.js';

const open = (client, name, permits?) => client.getPermitExpirableSemaphore(name, { permits });
const counts = async (semaphore) => [await semaphore.availablePermits(), await semaphore.acquiredPermits()];

describeWakeUps({
  async block(client, name) {
    const permit = await open(client, name, 1).acquire();
    return () => permit.release();
  },
  wait: (client, name) => open(client, name).acquire(),
});

describe.concurrent('PermitExpirableSemaphore', () => {
  test.for([3_600_000, -3_600_000])(
    'a process whose clock is %i ms off keeps its permit while it lives, and takes no other',
    async (clockSkew, { connect, start, server, name }) => {
      const semaphore = open(connect({ watchdogTimeout: LEASE }), name, 2);
      const survivor = await semaphore.acquire();
      const worker = await startWorker(start, server.url, { watchdogTimeout: LEASE, clockSkew });
      await worker.run('hold', { kind: 'permit', name });
      const factory = 'getPermitExpirableSemaphore';
      expect(await worker.run('call', { factory, name, method: 'tryAcquire' })).toBeNull();

      const waiting = open(connect(), name).acquire();
      expect(await staysPending(waiting, 2.5 * LEASE)).toBe(true);
      await worker.kill();
      await within(LEASE + 2500, waiting);
      expect(survivor.signal.aborted).toBe(false);
      expect(await counts(semaphore)).toEqual([0, 2]);
    },
  );

  test('processes never hold more than the permits between them', async ({
    client,
    start,
    server,
    redis,
    name,
  }) => {
    await open(client, name).trySetPermits(2);
    const target = { kind: 'permit', name };
    const { peak } = await contend({ start, server, redis }, [target, target, target]);
    expect(peak('permit')).toBe(2);
    expect(await counts(open(client, name))).toEqual([2, 0]);
    expect(await permanentKeys(redis, name)).toEqual([`latchwork_permits:{${name}}`, name]);
  });

  test('gives distinct permits until there are none', async ({ client, name }) => {
    const semaphore = open(client, name);
    expect(await semaphore.tryAcquire()).toBeNull();
    expect([await semaphore.trySetPermits(3), await semaphore.trySetPermits(9)]).toEqual([true, false]);
    const ids = (await times(3, () => semaphore.acquire())).map(({ id }) => id);
    expect(new Set(ids).size).toBe(3);
    for (const id of ids) expect(id).toMatch(/^[0-9a-f]{32}$/);
    expect(await semaphore.tryAcquire({ waitTime: 50 })).toBeNull();
    await expect(semaphore.acquire({ waitTime: 50 })).rejects.toThrow(LockTimeoutError);
    expect(await counts(semaphore)).toEqual([0, 3]);
  });

  test('a permit comes back once, however it is released again', async ({ client, name }) => {
    const semaphore = open(client, name, 2);
    const [permit] = await times(2, () => semaphore.acquire());
    await Promise.all([permit.release(), permit.release()]);
    await permit[Symbol.asyncDispose]();
    await expect(semaphore.release(permit.id)).rejects.toThrow(LatchworkError);
    await expect(semaphore.release('0'.repeat(32))).rejects.toThrow(LatchworkError);
    expect(await counts(semaphore)).toEqual([1, 1]);
  });

  test('another process releases a permit by its id, and the holder is told', async ({
    connect,
    start,
    server,
    name,
  }) => {
    const semaphore = open(connect({ watchdogTimeout: LEASE }), name, 1);
    const permit = await semaphore.acquire();
    const worker = await startWorker(start, server.url);
    await worker.run('call', {
      factory: 'getPermitExpirableSemaphore',
      name,
      method: 'release',
      args: [permit.id],
    });
    await expectLoss(permit.signal);
    await expect(permit.release()).rejects.toThrow(LockLostError);
    expect(await counts(semaphore)).toEqual([1, 0]);
  });

  test("releasing one's own permit by id is not a loss", async ({ connect, name }) => {
    const client = connect({ watchdogTimeout: LEASE });
    const losses: unknown[] = [];
    client.on('lost', (event) => losses.push(event));
    const permit = await open(client, name, 1).acquire();
    await open(client, name).release(permit.id);
    await sleep(LEASE);
    await permit.release();
    expect(losses).toEqual([]);
    expect(await counts(open(client, name))).toEqual([1, 0]);
  });

  test('a fixed lease ends, wakes a waiter, and cannot be used again', async ({ client, connect, name }) => {
    const semaphore = open(client, name, 1);
    const expired = await semaphore.acquire({ leaseTime: 500 });
    const successor = await promptly(open(connect(), name).acquire());
    expect(expired.signal.reason).toBeInstanceOf(LockLostError);
    await expect(expired.extend('1m')).rejects.toThrow(LockLostError);
    await expect(semaphore.release(expired.id)).rejects.toThrow(LatchworkError);
    expect(await counts(semaphore)).toEqual([0, 1]);
    await successor.release();
  });

  test('a waiter learns of a short lease that was taken while it slept', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const first = await open(client, name, 1).acquire();
    const waiters = times(2, () => open(connect(), name).acquire({ leaseTime: 300 }));
    await subscribed(redis, name);
    await sleep(150);
    await first.release();
    expect(await promptly(waiters)).toHaveLength(2);
  });

  test('extend lengthens a lease and never shortens it', async ({ client, name }) => {
    const semaphore = open(client, name, 1);
    const permit = await semaphore.acquire({ leaseTime: 1000 });
    await permit.extend('1m');
    await permit.extend(10);
    await sleep(1200);
    expect(permit.signal.aborted).toBe(false);
    expect(await counts(semaphore)).toEqual([0, 1]);
  });

  test('permits that expired long ago are all still there to reclaim', async ({ client, connect, name }) => {
    const semaphore = open(client, name, 300);
    await times(300, () => semaphore.acquire({ leaseTime: 1500 }));
    await client.close({ grace: 0 });
    await sleep(2000);
    expect(await counts(open(connect(), name))).toEqual([300, 0]);
  });

  test("reclaims more expired permits than fit in one Lua call's arguments", async ({
    client,
    redis,
    name,
  }) => {
    const overdue = Array.from({ length: 9000 }, (_, index) => [1, String(index).padStart(16, '0')]);
    await redis
      .multi()
      .set(name, 0)
      .zadd(`{${name}}:timeout`, ...overdue.flat())
      .exec();
    expect(await counts(open(client, name))).toEqual([9000, 0]);
  });

  test('setPermits changes the total, with holders counted in', async ({ client, connect, redis, name }) => {
    const semaphore = open(client, name);
    await semaphore.setPermits(3);
    const permits = await times(3, () => semaphore.acquire());
    await semaphore.setPermits(1);
    expect(await counts(semaphore)).toEqual([-2, 3]);
    await permits[0].release();
    await permits[1].release();
    expect(await semaphore.tryAcquire()).toBeNull();

    const other = open(connect(), name);
    const waiters = times(2, () => other.acquire());
    await subscribed(redis, name);
    await semaphore.setPermits(3);
    await promptly(waiters);
    expect(await counts(semaphore)).toEqual([0, 3]);
  });

  test('delete removes the permits too, and their holders add nothing afterwards', async ({
    client,
    redis,
    name,
  }) => {
    const semaphore = open(client, name, 2);
    const permit = await semaphore.acquire();
    await semaphore.delete();
    await expect(permit.release()).rejects.toThrow(LockLostError);
    expect(await permanentKeys(redis, name)).toEqual([]);
    expect(await counts(semaphore)).toEqual([2, 0]);
  });

  test('a count that was evicted is not set again on top of live permits', async ({
    client,
    redis,
    name,
  }) => {
    const semaphore = open(client, name, 2);
    const permits = await times(2, () => semaphore.acquire());
    await redis.del(name);
    expect(await semaphore.tryAcquire()).toBeNull();
    await Promise.all(permits.map((permit) => permit.release()));
    expect(await counts(semaphore)).toEqual([2, 0]);
  });

  test('every resent change takes effect once, and gives its first answer', async ({
    client,
    connect,
    proxy,
  }) => {
    const flaky = connect({ redis: proxy.url });
    await withResends(proxy, async (name, resend) => {
      const [semaphore, direct] = [open(flaky, name), open(client, name)];
      expect(await resend(() => semaphore.trySetPermits(2))).toBe(true);
      const first = await resend(() => semaphore.acquire());
      expect(await counts(direct)).toEqual([1, 1]);
      expect(await resend(() => semaphore.tryAcquire())).not.toBeNull();
      await resend(() => first.release());
      expect(await counts(direct)).toEqual([1, 1]);

      const { id } = await direct.acquire();
      expect(
        await resend(
          () => semaphore.updateLeaseTime(id, '1h'),
          () => direct.updateLeaseTime(id, '2h'),
        ),
      ).toBe(true);
      await resend(() => semaphore.release(id));
      await resend(
        () => semaphore.setPermits(5),
        () => direct.setPermits(3),
      );
      expect(await counts(direct)).toEqual([2, 1]);
      expect(await resend(() => semaphore.tryAcquire(2))).toHaveLength(2);
      expect(await counts(direct)).toEqual([0, 3]);
    });
  });

  test('refuses bad input before it writes', async ({ client, redis, name }) => {
    const semaphore = open(client, name, 2);
    for (const count of [1.5, -1, NaN, Infinity, '2', null]) {
      await expectBadInput(() => semaphore.trySetPermits(count));
      await expectBadInput(() => semaphore.setPermits(count));
      await expectBadInput(() => open(client, name, count));
    }
    for (const leaseTime of [0, 1.5, -1, NaN, Infinity, '2y', 'soon']) {
      await expectBadInput(() => semaphore.acquire({ leaseTime }));
    }
    for (const id of ['', 'xyz', 'g'.repeat(32), 7, undefined]) {
      await expectBadInput(() => semaphore.release(id));
      await expectBadInput(() => semaphore.getLeaseTime(id));
      await expectBadInput(() => semaphore.updateLeaseTime(id, '1m'));
    }
    for (const leaseTime of [0, -1, Infinity, '30', undefined]) {
      await expectBadInput(() => semaphore.updateLeaseTime('0'.repeat(32), leaseTime));
    }
    for (const count of [0, -1, 1.5, NaN, 1001, '2']) await expectBadInput(() => semaphore.acquire(count));
    await expectBadInput(() => semaphore.tryAcquire(10, 30));
    await expectBadInput(() => semaphore.acquire({ permits: 2 }));
    expect(await redis.keys(`*${name}*`)).toEqual([]);
  });

  test('a lease or wait beyond the range of a timer does not fire early', async ({ client, name }) => {
    const semaphore = open(client, name, 1);
    const permit = await semaphore.acquire({ leaseTime: 2 ** 31 + 2 ** 28 });
    const waiting = semaphore.acquire({ waitTime: 2 ** 31 });
    expect(await staysPending(waiting)).toBe(true);
    await permit.release();
    expect(await promptly(waiting)).toBeTruthy();
  });
});
