// Expirable permits that are taken together, or handled by their ids in another process.
import { LockLostError, LockTimeoutError } from 'latchwork';
import { describe, expect } from 'vitest';
import { LEASE, expectLoss, promptly, startWait, subscribed } from '../support/primitives.js';
import { sleep, staysPending, test, until } from '../support/index.js';

const open = (client, name, permits?) => client.getPermitExpirableSemaphore(name, { permits });

function eventsOf(client) {
  const events: string[] = [];
  for (const event of ['acquired', 'released', 'lost']) client.on(event, () => events.push(event));
  return events;
}

describe.concurrent('a permit with a fixed lease', () => {
  test.for([1000, 60_000])(
    'of %i ms is not lost when another process releases it',
    async (leaseTime, { client, connect, name }) => {
      const events = eventsOf(client);
      const permit = await open(client, name, 1).acquire({ leaseTime });
      await open(connect(), name).release(permit.id);
      await expectLoss(permit.signal);
      expect(events).toEqual(['acquired', 'released']);
    },
  );

  test('is lost when Redis loses the semaphore, though that is set up again', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const events = eventsOf(client);
    const permit = await open(client, name, 1).acquire({ leaseTime: '1m' });
    expect(permit.id).toHaveLength(32);
    await sleep(100);
    await redis.del(await redis.keys(`*${name}*`));
    await open(connect(), name, 1).availablePermits();
    await expectLoss(permit.signal);
    expect(events).toEqual(['acquired', 'lost']);
  });

  test('is lost to a callback that is still running', async ({ client, connect, name }) => {
    const events = eventsOf(client);
    const run = open(client, name, 1).withPermit({ leaseTime: '1m' }, async ({ id, signal }) => {
      await open(connect(), name).release(id);
      await expectLoss(signal);
    });
    await expect(run).rejects.toThrow(LockLostError);
    expect(events).toEqual(['acquired', 'lost']);
  });

  test('can be prolonged by any process, and shortened by none', async ({ client, connect, name }) => {
    const [own, other] = [open(client, name, 2), open(connect(), name)];
    const [mine, theirs] = await own.acquire(2, { leaseTime: 1500 });
    expect([await own.updateLeaseTime(mine.id, '1m'), await other.updateLeaseTime(theirs.id, '1m')]).toEqual([
      true,
      true,
    ]);
    for (const semaphore of [own, other]) {
      await expect(semaphore.updateLeaseTime(mine.id, 10)).rejects.toThrow(RangeError);
    }
    await sleep(1600);
    expect([mine.signal.aborted, await other.tryAcquire()]).toEqual([false, null]);
    expect(await own.getLeaseTime(theirs.id)).toSatisfy((left) => left > 30_000 && left < 60_000);

    await other.release(theirs.id);
    expect([await own.getLeaseTime(theirs.id), await own.updateLeaseTime(theirs.id, '1m')]).toEqual([
      null,
      false,
    ]);
    expect(await own.availablePermits()).toBe(1);
  });
});

describe.concurrent('several permits', () => {
  test('are taken all at once, and then renewed and released singly', async ({ connect, redis, name }) => {
    const client = connect({ watchdogTimeout: LEASE });
    const events = eventsOf(client);
    const [semaphore, other] = [open(client, name, 3), open(connect(), name)];
    const blocker = await other.setPermits(3).then(() => other.acquire());
    const waiting = semaphore.acquire(3);
    await subscribed(redis, name);
    expect([await staysPending(waiting), await other.availablePermits()]).toEqual([true, 2]);
    await expect(other.acquire(3, { waitTime: 50 })).rejects.toThrow(LockTimeoutError);
    await blocker.release();

    const permits = await promptly(waiting);
    expect(new Set(permits.map(({ id }) => id)).size).toBe(3);
    await permits[0].release();
    await sleep(1.5 * LEASE);
    expect(await other.acquiredPermits()).toBe(2);
    await Promise.all(permits.map((permit) => permit.release()));
    expect(await other.availablePermits()).toBe(3);
    expect(events).toEqual([...Array(3).fill('acquired'), ...Array(3).fill('released')]);
  });

  test('all go back if their caller gives up as they are granted', async ({
    connect,
    proxy,
    redis,
    name,
  }) => {
    const semaphore = open(connect({ redis: proxy.url }), name, 3);
    await semaphore.availablePermits();
    proxy.delay({ replies: 500 }, 'commands');
    const wait = startWait((options) => semaphore.acquire(3, options));
    await until(async () => (await redis.get(name)) === '0');
    await wait.cancel();
    await until(async () => (await redis.get(name)) === '3');
    await expect(semaphore.acquire(3, { leaseTime: 100 })).rejects.toMatchObject({
      code: 'REDIS_UNAVAILABLE',
    });
    expect(await semaphore.availablePermits()).toBe(3);
  });
});
