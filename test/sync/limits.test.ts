// A semaphore's limit: declared, changed, lost with Redis's data, and expired.
import { describe, expect } from 'vitest';
import { LEASE, enter, expectLoss, permanentKeys, promptly, subscribed } from '../support/primitives.js';
import { sleep, test, times, until } from '../support/index.js';

const KINDS = ['getSemaphore', 'getPermitExpirableSemaphore'];
const lease = (semaphore, options = {}) => enter((fn) => semaphore.withPermit(options, fn));
const keysOf = async (redis, name) =>
  (await redis.keys(`*${name}*`)).filter((key) => !key.includes('receipt'));
/** What a restart without persistence does to one object. */
const lose = async (redis, name) => redis.del(await redis.keys(`*${name}*`));

function warningsOf(client) {
  const warnings = [];
  client.on('warning', (warning) => warnings.push(warning));
  return warnings;
}

describe.concurrent('a semaphore that Redis has lost', () => {
  test('keeps its limit when permits from before are released', async ({ connect, redis, name }) => {
    const [first, second] = [connect(), connect()].map((each) => each.getSemaphore(name, { permits: 2 }));
    for (let loss = 0; loss < 3; loss++) {
      await times(2, () => first.acquire());
      await lose(redis, name);
      await second.acquire(2);
      await times(2, () => first.release());
      expect(await first.availablePermits()).toBe(0);
      await second.release(2);
      expect(await first.availablePermits()).toBe(2);
    }
  });

  test('takes back only the new permits of a client that has old and new', async ({
    client,
    redis,
    name,
  }) => {
    const semaphore = client.getSemaphore(name, { permits: 2 });
    await semaphore.acquire(2);
    await lose(redis, name);
    await semaphore.acquire();
    await semaphore.release(2);
    expect(await semaphore.availablePermits()).toBe(1);
    await semaphore.release();
    expect(await semaphore.availablePermits()).toBe(2);
  });

  test.for([{ permits: 3 }, {}])(
    'is whole after a release, with %o',
    async (options, { client, redis, name }) => {
      const semaphore = client.getSemaphore(name, options);
      await semaphore.trySetPermits(3);
      await semaphore.acquire();
      await lose(redis, name);
      await semaphore.release();
      expect(await redis.get(name)).toBe('3');
    },
  );

  test("still counts a producer's releases, though it has consumed before", async ({
    connect,
    redis,
    name,
  }) => {
    const [producer, both] = [connect(), connect()].map((each) => each.getSemaphore(name, { permits: 0 }));
    await producer.release(5);
    await both.acquire(5);
    await lose(redis, name);
    expect(await producer.availablePermits()).toBe(0);
    await both.release(2);
    expect(await producer.availablePermits()).toBe(2);
  });
});

describe.concurrent.for(KINDS)('the limit of %s', (kind) => {
  test('follows the permits option, once for each client', async ({ connect, redis, name }) => {
    const old = connect()[kind](name, { permits: 2 });
    const holders = [lease(old), lease(old)];
    await Promise.all(holders.map(({ inside }) => inside));
    const waiter = lease(old);
    await subscribed(redis, name);
    const newer = connect();
    await times(3, (index) => (index ? connect() : newer)[kind](name, { permits: 10 }).availablePermits());
    await promptly(waiter.inside);
    expect([await old.getPermits(), await old.availablePermits()]).toEqual([10, 7]);

    expect(await connect()[kind](name, { permits: 1 }).availablePermits()).toBe(-2);
    for (const { leave } of [...holders, waiter]) await leave();
    expect(await newer[kind](name, { permits: 10 }).availablePermits()).toBe(1);
  });

  test('is left alone, with a warning, where none is on record', async ({ client, connect, redis, name }) => {
    await redis.set(name, 2);
    const warnings = warningsOf(client);
    const semaphore = client[kind](name, { permits: 10 });
    expect(await semaphore.availablePermits()).toBe(2);
    await times(2, () => semaphore.withPermit(() => {}));
    expect(warnings).toEqual([
      { code: 'PERMITS_DIFFER', name, message: expect.stringContaining('setPermits(10)') },
    ]);
    await semaphore.setPermits(10);
    expect(await semaphore.availablePermits()).toBe(10);
    expect(await connect()[kind](name, { permits: 4 }).availablePermits()).toBe(4);
  });

  test('goes on record if it matches the option', async ({ client, connect, redis, name }) => {
    await redis.set(name, 2);
    const warnings = warningsOf(client);
    await client[kind](name, { permits: 2 }).withPermit(() => {});
    expect(await connect()[kind](name, { permits: 5 }).availablePermits()).toBe(5);
    expect(warnings).toEqual([]);
  });

  test("is not undone by the option after the client's own setPermits", async ({ client, name }) => {
    const semaphore = client[kind](name, { permits: 2 });
    await semaphore.setPermits(6);
    expect([await semaphore.getPermits(), await semaphore.availablePermits()]).toEqual([6, 6]);
  });

  test("is not exceeded by leases from before someone else's TTL", async ({ client, redis, name }) => {
    await redis.set(name, 3, 'PX', 60_000);
    const holder = lease(client[kind](name));
    const context = await holder.inside;
    expect(await permanentKeys(redis, name)).toEqual([]);
    await redis.pexpire(name, 1000);
    await context.extend('1h');
    await until(async () => (await keysOf(redis, name)).length === 0);
    await redis.set(name, 3);
    await expectLoss(context.signal);
    await holder.leave().catch(() => {});
    expect(await client[kind](name).getPermits()).toBe(3);
  });

  test('expires when it is idle, and never under a holder', async ({ client, connect, redis, name }) => {
    const semaphore = client[kind](name, { permits: 2, expiresIn: 1000 });
    await client[kind](name).trySetPermits(2);
    // This client does not even have the option.
    const holder = lease(connect({ watchdogTimeout: LEASE })[kind](name));
    const { signal } = await holder.inside;
    await semaphore.withPermit({ leaseTime: '1h' }, () => {});
    await sleep(1500 + LEASE);
    expect([signal.aborted, await redis.get(name), await permanentKeys(redis, name)]).toEqual([
      false,
      '1',
      [],
    ]);
    await holder.leave();
    await until(async () => (await keysOf(redis, name)).length === 0);
    expect(await semaphore.availablePermits()).toBe(2);
    expect(await permanentKeys(redis, name)).toEqual([]);
  });
});

describe.concurrent("a Semaphore's", () => {
  test('total counts permits that are out, and those of addPermits', async ({ client, connect, name }) => {
    const semaphore = client.getSemaphore(name, { permits: 4 });
    await semaphore.acquire(3);
    await semaphore.addPermits(2);
    expect(await connect().getSemaphore(name, { permits: 4 }).getPermits()).toBe(6);
    expect(await connect().getSemaphore(name, { permits: 5 }).getPermits()).toBe(7);
    await semaphore.setPermits(2);
    expect([await semaphore.getPermits(), await semaphore.availablePermits()]).toEqual([2, -1]);
    await semaphore.release(3);
    expect(await semaphore.availablePermits()).toBe(2);
  });

  test('count with no record is not taken for another limit while permits may be out', async ({
    client,
    redis,
    name,
  }) => {
    await redis.set(name, 3);
    const warnings = warningsOf(client);
    await client.getSemaphore(name, { permits: 5 }).acquire();
    expect([await redis.get(name), warnings]).toEqual(['2', []]);
  });

  test('idle time starts again with each acquire and release', async ({ client, redis, name }) => {
    const semaphore = client.getSemaphore(name, { expiresIn: '1h' });
    for (const method of ['release', 'acquire', 'release', 'addPermits', 'setPermits']) {
      await semaphore[method](1);
      expect(await redis.pttl(name)).toBeGreaterThan(3_000_000);
      expect(await permanentKeys(redis, name)).toEqual([]);
      await redis.pexpire(name, 60_000);
    }
  });
});
