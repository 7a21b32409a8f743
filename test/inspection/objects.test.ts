import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { KeyConflictError } from 'latchwork';
import { describe, expect, vi } from 'vitest';
import { aborted, deferred, inNewFlow, test, until } from '../support/index.js';

const ME = { host: hostname(), pid: process.pid };
const inBackground = (call) => void inNewFlow(call).catch(() => {});

async function listed(client, pattern?) {
  const objects = [];
  for await (const object of client.list(pattern)) objects.push(object);
  return objects.sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** Waits until both `inspect` and `list` give this. */
async function expectDescription(client, name, expected) {
  await vi.waitFor(async () => expect(await client.inspect(name)).toMatchObject(expected), 10_000);
  expect(await listed(client, name)).toMatchObject([
    { name, queue: [], ttl: expect.any(Number), ...expected },
  ]);
}

describe.concurrent('inspect and list', () => {
  test('a semaphore, with who leases and who waits', async ({ client, connect, name }) => {
    const semaphore = client.getSemaphore(name, { permits: 3 });
    inBackground(() => semaphore.withPermit({ permits: 2, label: 'resize' }, () => deferred().promise));
    await until(async () => (await semaphore.availablePermits()) === 1);
    inBackground(() => connect().getSemaphore(name).acquire(3, { label: 'export' }));
    await expectDescription(connect(), name, {
      kind: 'semaphore',
      available: 1,
      permits: 3,
      ttl: -1,
      holders: [{ ...ME, holdCount: 2, label: 'resize' }],
      waiters: [{ ...ME, label: 'export' }],
    });
  });

  test('an expirable semaphore, whose ended leases are free', async ({ client, redis, name }) => {
    const { id } = await client.getPermitExpirableSemaphore(name, { permits: 3 }).acquire();
    await redis.multi().decr(name).zadd(`{${name}}:timeout`, 1, Buffer.alloc(16, 255)).exec();
    await expectDescription(client, name, {
      kind: 'semaphore',
      available: 2,
      holders: [{ id, holdCount: 1 }],
    });
    expect(await redis.get(name)).toBe('1');
  });

  test('a latch, with its waiters, its deadline and its failure', async ({ client, name }) => {
    const latch = client.getCountDownLatch(name);
    await latch.trySetCount(2, { expiresIn: '1m' });
    inBackground(() => latch.await({ label: 'merge' }));
    const waiters = [{ ...ME, label: 'merge' }];
    await expectDescription(client, name, { kind: 'latch', count: 2, broken: null, holders: [], waiters });
    expect((await client.inspect(name)).ttl).toBeLessThanOrEqual(60_000);
    await latch.fail('disk full');
    await expectDescription(client, name, { broken: 'it failed with "disk full"' });
    await latch.delete();
    expect([await client.inspect(name), await listed(client, name)]).toEqual([null, []]);
  });

  test.for(['pod-1', undefined])(
    'an election with the label %s',
    async (label, { client, connect, name }) => {
      const lead = (each) => each.getLeaderElection(name, { label }).lead(({ signal }) => aborted(signal));
      inBackground(() => lead(client));
      inBackground(() => lead(connect()));
      const holders = [{ ...ME, ...(label && { label }) }];
      await expectDescription(client, name, {
        kind: 'leader',
        token: expect.any(Number),
        holders,
        waiters: [ME],
      });
    },
  );

  test('a rate limiter', async ({ client, name }) => {
    const limiter = client.getRateLimiter(name, { rate: 5, per: '1h' });
    await limiter.acquire(3);
    inBackground(() => limiter.acquire(4, { label: 'sync' }));
    const waiters = [{ ...ME, label: 'sync' }];
    await expectDescription(client, name, {
      kind: 'limiter',
      rate: 5,
      per: 3_600_000,
      available: 2,
      waiters,
    });
  });

  test('a run, which can be cleared', async ({ client, name }) => {
    const tick = Math.floor(Date.now() / 1000) * 1000;
    const run = (job = () => {}) => client.runOnce(name, { tick }, job);
    await run(() => expectDescription(client, name, { kind: 'lock', lastRun: { succeeded: false } }));
    await expectDescription(client, name, {
      kind: 'once',
      holders: [],
      lastRun: { ...ME, tick, succeeded: true },
    });
    expect((await run()).ran).toBe(false);
    expect([await client.clearRun(name), await client.clearRun(name)]).toEqual([true, false]);
    expect(await client.inspect(name)).toBeNull();
    expect((await run()).ran).toBe(true);
  });

  test("never the application's data", async ({ client, redis, name }) => {
    const keys = ['counter', 'cached', 'timed', 'loan', 'set'].map((each) => `${name}:${each}`);
    await redis
      .multi()
      .mset(keys[0], 5, keys[2], 5)
      .set(keys[1], 5, 'PX', 60_000)
      .zadd(`{${keys[2]}}:timeout`, Date.now() + 60_000, 'a session')
      .hset(keys[3], { rate: 5, interval: 30, type: 0, owner: 'ann' })
      .sadd(keys[4], 'a')
      .exec();
    for (const key of keys) {
      await expect(client.inspect(key)).rejects.toThrow(KeyConflictError);
      expect(await client.clearRun(key)).toBe(false);
    }
    expect(await listed(client, `${name}*`)).toEqual([]);
    expect(await redis.exists(keys)).toBe(keys.length);
  });

  test('need only the documented ACL rights, as do ping and clearRun', async ({ start }) => {
    const { port, url } = await start.server();
    const admin = start.raw(url);
    const rules = /^ACL SETUSER (.*)$/m.exec(readFileSync('docs/operations.md', 'utf8'))[1].split(' ');
    // Redis 7.0 knows no CLIENT SETINFO.
    await admin.acl('SETUSER', ...(rules.filter((rule) => rule !== '+client|setinfo') as [string]));
    const client = start.client({
      redis: `redis://latchwork:PASSWORD@127.0.0.1:${port}`,
      keyPrefix: 'locks:',
    });
    await client.ping({ timeout: '10s' });
    await client.getLock('a').lock();
    await client.getPermitExpirableSemaphore('b', { permits: 1 }).acquire();
    await client.getCountDownLatch('c').trySetCount(1, { expiresIn: '1m' });
    await client.getRateLimiter('d', { rate: 1, per: '1m' }).acquire();
    await client.runOnce('e', { within: '1m' }, () => {});
    await client.getFencedLock('f').lock();
    const kinds = (await listed(client)).map(({ kind }) => kind);
    expect(kinds).toEqual(['lock', 'semaphore', 'latch', 'limiter', 'once', 'fenced']);
    expect(await client.clearRun('e')).toBe(true);
  });

  test('list matches names as Redis does, within its own prefix', async ({ connect, redis, name }) => {
    const prefix = `${name}[*]:`;
    const client = connect({ keyPrefix: prefix });
    const names = ['a', 'ab', 'b', 'c-d', 'é', 'a*', '[a]', 'a\\', '^', 'x{y}z', 'a\nb'];
    for (const each of names) await client.getSemaphore(each).trySetPermits(1);
    await connect({ keyPrefix: `${name}*:` })
      .getSemaphore('other')
      .trySetPermits(1);
    for (const pattern of [
      '*',
      '?',
      '??',
      'a*',
      'a\\*',
      '[a-b]',
      '[b-a]*',
      '[^a]*',
      '\\[a]',
      'a\\',
      '[a',
      '[\\^é]*',
      '*{y}?',
      '[]',
    ]) {
      const keys = await redis.keys(`${name}\\[\\*\\]:${pattern}`);
      const expected = keys.map((key) => key.slice(prefix.length)).sort();
      expect(
        (await listed(client, pattern)).map((each) => each.name),
        pattern,
      ).toEqual(expected);
    }
  });
});
