import { LockLostError, LockNotHeldError, LockUpgradeError } from 'latchwork';
import { describe, expect } from 'vitest';
import {
  LEASE,
  contend,
  expectLoss,
  isAvailable,
  permanentKeys,
  promptly,
  startWait,
  startWorker,
  subscribed,
  take,
  withResends,
} from '../support/primitives.js';
import { deferred, inNewFlow, sleep, staysPending, test, times, until, within } from '../support/index.js';

const reader = (client, name) => client.getReadWriteLock(name).readLock();
const writer = (client, name) => client.getReadWriteLock(name).writeLock();
const readersHeldBack = (client, name) => until(async () => !(await isAvailable(reader(client, name))));

describe.concurrent('ReadWriteLock', () => {
  test('wakes other clients when the heir of a quiet release is aborted', async ({
    client,
    connect,
    name,
  }) => {
    const other = connect();
    await writer(other, name).withLock(() => {});
    // Only a release within the turn is quiet, which a busy machine may miss.
    for (let round = 0; round < 5; round++) {
      const hold = await take(writer(client, name));
      const controller = new AbortController();
      const outcomes = Promise.allSettled([
        writer(client, name).withLock({ signal: controller.signal }, () => {}),
        writer(client, name).withLock(() => {}),
        writer(other, name).withLock(() => {}),
      ]);
      await sleep(5);
      void hold.unlock();
      controller.abort();
      expect((await within(1000, outcomes)).map(({ status }) => status)).toEqual([
        'rejected',
        'fulfilled',
        'fulfilled',
      ]);
    }
  });

  test('a dead waiting writer holds readers back only for a while', async ({
    client,
    start,
    server,
    name,
  }) => {
    await take(reader(client, name));
    const worker = await startWorker(start, server.url);
    void worker.run('hold', { kind: 'write', name });
    await readersHeldBack(client, name);
    await worker.kill();
    expect(await within(12_000, take(reader(client, name)))).toBeTruthy();
  });

  test('dead waiting readers hold a writer back only for a while', async ({
    client,
    start,
    server,
    redis,
    name,
  }) => {
    const hold = await take(writer(client, name));
    const worker = await startWorker(start, server.url);
    void worker.run('hold', { kind: 'read', name });
    await subscribed(redis, name);
    await worker.kill();
    await hold.unlock();
    expect(await within(12_000, take(writer(client, name)))).toBeTruthy();
  });

  test('a live writer holds readers back for as long as it waits', async ({ client, connect, name }) => {
    const hold = await take(reader(client, name));
    const writing = take(writer(connect(), name));
    await readersHeldBack(client, name);
    for (let probe = 0; probe < 28; probe++) {
      await sleep(250);
      expect(await isAvailable(reader(client, name))).toBe(false);
    }
    await hold.unlock();
    expect(await promptly(writing)).toBeTruthy();
  });

  test('readers overlap, on one object too, and a writer waits for the last', async ({
    client,
    connect,
    name,
  }) => {
    const shared = reader(client, name);
    const holds = await Promise.all(
      [shared, shared, shared, reader(connect(), name)].map((lock) => take(lock)),
    );
    expect(await shared.inspect()).toMatchObject({ kind: 'read', holders: { length: 4 } });

    const writing = take(writer(connect(), name));
    for (const hold of holds) {
      expect(await staysPending(writing, 60)).toBe(true);
      await hold.unlock();
    }
    await promptly(writing);
    expect(await shared.inspect()).toBeNull();
    expect(await client.inspect(name)).toMatchObject({ kind: 'write', holders: { length: 1 } });
    expect(await isAvailable(shared)).toBe(false);
    expect(await isAvailable(writer(client, name))).toBe(false);
  });

  test("a reader's parallel branches overlap", async ({ client, name }) => {
    const allInside = deferred();
    let inside = 0;
    const branch = () => {
      if (++inside === 3) allInside.resolve();
      return allInside.promise;
    };
    const lock = reader(client, name);
    await promptly(lock.withLock(() => times(3, () => lock.withLock(branch))));
    expect(await lock.isLocked()).toBe(false);
  });

  test('across processes, a writer is always alone', async ({ start, server, redis, name }) => {
    const targets = ['read', 'read', 'write', 'write'].map((kind) => ({ kind, name }));
    const { entries, peak } = await contend({ start, server, redis }, targets);
    expect(entries.filter(({ inside }) => inside.write > 0 && inside.read > 0)).toEqual([]);
    expect(peak('write')).toBe(1);
    expect(peak('read')).toBeGreaterThan(1);
    expect(await permanentKeys(redis, name)).toEqual([]);
  });

  test("a writer's release wakes every reader", async ({ client, connect, redis, name }) => {
    const hold = await take(writer(client, name));
    const other = connect();
    const reading = times(6, (index) => take(reader(index < 5 ? other : client, name)));
    await subscribed(redis, name);
    expect(await staysPending(reading)).toBe(true);
    await hold.unlock();
    await promptly(reading);
    expect((await reader(client, name).inspect()).holders).toHaveLength(6);
  });

  test('a short read lease ends without ending a long one, or outliving it', async ({
    client,
    connect,
    name,
  }) => {
    const long = await take(reader(client, name), { leaseTime: '1m' });
    const short = await take(reader(client, name), { leaseTime: 400 });
    await expectLoss(short.signal);
    await sleep(100);
    expect(await reader(client, name).remainTimeToLive()).toBeGreaterThan(30_000);
    expect((await reader(client, name).inspect()).holders).toHaveLength(1);
    expect(await isAvailable(writer(connect(), name))).toBe(false);
    await long.unlock();
    expect(await isAvailable(writer(connect(), name))).toBe(true);
  });

  test('once the long reader leaves, a writer waits only for the short lease', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const long = await take(reader(client, name), { leaseTime: '1m' });
    const short = await take(reader(client, name), { leaseTime: 1000 });
    const writing = take(writer(connect(), name));
    await subscribed(redis, name);
    await long.unlock();
    await promptly(writing);
    expect(short.signal.aborted).toBe(true);
  });

  test("a live reader's renewals do not keep a dead reader's lease", async ({
    connect,
    start,
    server,
    name,
  }) => {
    const client = connect({ watchdogTimeout: LEASE });
    const worker = await startWorker(start, server.url, { watchdogTimeout: LEASE });
    await worker.run('hold', { kind: 'read', name });
    const live = await take(reader(client, name));
    await worker.kill();
    await sleep(2 * LEASE);
    expect(await isAvailable(writer(client, name))).toBe(false);
    await live.unlock();
    expect(await isAvailable(writer(client, name))).toBe(true);
  });

  test("renewing one reader does not shorten another's lease", async ({ connect, redis, name }) => {
    const client = connect({ watchdogTimeout: LEASE });
    await take(reader(client, name), { leaseTime: '1m' });
    const renewed = await take(reader(client, name));
    await sleep(LEASE);
    expect(await redis.pttl(name)).toBeGreaterThan(30_000);
    await renewed.unlock();
    expect(await redis.pttl(name)).toBeGreaterThan(30_000);
  });

  test('a waiting writer holds back new readers, but not re-entry', async ({ client, connect, name }) => {
    const lock = reader(client, name);
    await lock.lock();
    const writing = take(writer(connect(), name));
    await readersHeldBack(client, name);

    await lock.lock({ waitTime: 0 });
    expect(lock.getHoldCount()).toBe(2);
    await lock.unlock();
    await lock.unlock();
    expect(await promptly(writing)).toBeTruthy();
  });

  test('a writer that gives up lets the readers behind it in', async ({ client, connect, name }) => {
    await take(reader(client, name));
    const writing = startWait((options) => writer(connect(), name).lock(options));
    await readersHeldBack(client, name);
    const reading = take(reader(connect(), name));
    expect(await staysPending(reading)).toBe(true);
    await writing.cancel();
    expect(await promptly(reading)).toBeTruthy();
  });

  test('of two waiting writers, the one that stays still holds readers back', async ({
    client,
    connect,
    name,
  }) => {
    await take(reader(client, name));
    const other = connect();
    const [leaving, staying] = [0, 1].map(() => startWait((options) => writer(other, name).lock(options)));
    await readersHeldBack(client, name);
    await leaving.cancel();
    await sleep(150);
    await readersHeldBack(client, name);
    await staying.cancel();
    expect(await promptly(take(reader(client, name)))).toBeTruthy();
  });

  test("a writer's failed tryLock holds nobody back", async ({ client, connect, name }) => {
    await take(reader(client, name));
    expect(await isAvailable(writer(connect(), name))).toBe(false);
    expect(await isAvailable(reader(client, name))).toBe(true);
  });

  test.for(['its own', 'another'])(
    'waiting readers go before the next writer, of %s client',
    async (whose, { client, connect, redis, name }) => {
      const hold = await take(writer(client, name));
      const order: string[] = [];
      const readers = connect();
      const reading = times(2, () => reader(readers, name).withLock(() => order.push('read')));
      await subscribed(redis, name);
      const writing = writer(whose === 'another' ? connect() : client, name).withLock(() =>
        order.push('write'),
      );
      expect(await staysPending(writing)).toBe(true);
      await hold.unlock();
      await promptly(Promise.all([reading, writing]));
      expect(order).toEqual(['read', 'read', 'write']);
    },
  );

  test.for([
    ['readers', 'a writer', reader, writer],
    ['writers', 'a reader', writer, reader],
    ['writers', "another client's writer", writer, writer],
  ] as const)('a stream of %s does not starve %s', async ([, , crowd, single], { client, connect, name }) => {
    let turns = 0;
    let isDone = false;
    const stream = times(4, async (index) => {
      while (!isDone) await crowd(client, name).withLock(() => sleep(10 + 3 * index, turns++));
    });
    await until(() => turns > 8);
    const entry = await take(single(connect(), name), { waitTime: '4s' }).finally(() => (isDone = true));
    expect(entry.signal.aborted).toBe(false);
    await entry.unlock();
    await stream;
  });

  test('a downgraded hold admits readers, keeps writers out and is still renewed', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const owner = connect({ watchdogTimeout: LEASE });
    await writer(owner, name).lock();
    const read = await reader(owner, name).lock();
    await writer(owner, name).unlock();
    await sleep(2.5 * LEASE);
    expect(read.signal.aborted).toBe(false);
    expect(await redis.hget(name, 'mode')).toBe('read');
    expect(await isAvailable(reader(client, name))).toBe(true);
    expect(await isAvailable(writer(client, name))).toBe(false);
    await reader(owner, name).unlock();
    expect(await redis.exists(name)).toBe(0);
  });

  test('a downgrade wakes the readers that wait', async ({ client, connect, redis, name }) => {
    await writer(client, name).lock();
    const reading = times(3, () => take(reader(connect(), name)));
    await subscribed(redis, name);
    await reader(client, name).lock();
    expect(await staysPending(reading)).toBe(true);
    await writer(client, name).unlock();
    expect(await promptly(reading)).toHaveLength(3);
  });

  test('a writer may read while another writer waits, and go on writing afterwards', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    await writer(client, name).lock();
    const next = take(writer(connect(), name));
    await subscribed(redis, name);
    await reader(client, name).withLock({ waitTime: 0, leaseTime: '2s' }, () =>
      writer(client, name).withLock(() => {}),
    );
    expect(await redis.hget(name, 'mode')).toBe('write');
    expect(await redis.pttl(name)).toBeGreaterThan(10_000);
    expect(await staysPending(next)).toBe(true);
    await writer(client, name).unlock();
    expect(await promptly(next)).toBeTruthy();
  });

  test("a write lease that runs out is not prolonged by its owner's read hold", async ({
    client,
    connect,
    name,
  }) => {
    const write = await writer(client, name).lock({ leaseTime: 500 });
    const read = await reader(client, name).lock();
    await expectLoss(write.signal);
    const other = connect();
    expect(await within(8000, take(reader(other, name)))).toBeTruthy();
    expect(read.signal.aborted || (await reader(other, name).inspect()).holders.length === 2).toBe(true);
  });

  test('an upgrade fails at once, for two readers alike, and they keep reading', async ({
    client,
    connect,
    name,
  }) => {
    const upgrade = (each) =>
      reader(each, name).withLock(async () => {
        await expect(writer(each, name).lock()).rejects.toThrow(LockUpgradeError);
        await expect(writer(each, name).tryLock()).rejects.toMatchObject({
          code: 'LOCK_UPGRADE',
          objectName: name,
        });
        expect(await isAvailable(reader(each, name))).toBe(true);
        return reader(each, name).getHoldCount();
      });
    expect(await promptly(Promise.all([client, connect()].map(upgrade)))).toEqual([1, 1]);
  });

  test('a downgraded writer cannot upgrade again, but a former reader can write', async ({
    client,
    name,
  }) => {
    await writer(client, name).lock();
    await reader(client, name).lock();
    await writer(client, name).unlock();
    await expect(writer(client, name).lock()).rejects.toThrow(LockUpgradeError);
    await reader(client, name).unlock();
    expect(await writer(client, name).tryLock()).not.toBeNull();
  });

  test('each side answers for itself', async ({ client, connect, name }) => {
    for (const [held, other] of [
      [reader(client, name), writer(client, name)],
      [writer(client, name), reader(client, name)],
    ]) {
      await held.lock();
      expect([held.isHeldByCurrentThread(), other.isHeldByCurrentThread()]).toEqual([true, false]);
      expect([await held.isLocked(), await other.isLocked()]).toEqual([true, false]);
      await expect(other.unlock()).rejects.toThrow(LockNotHeldError);
      expect(await other.forceUnlock()).toBe(false);
      expect(await isAvailable(writer(connect(), name))).toBe(false);
      await held.unlock();
    }
  });

  test('a reader that was forced out cannot disturb the next holder', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const stale = await times(2, () => take(reader(client, name)));
    expect(await reader(connect(), name).forceUnlock()).toBe(true);
    await take(writer(connect(), name), { leaseTime: '10s' });
    const stored = await redis.hgetall(name);
    await expect(stale[0].extend('1h')).rejects.toThrow(LockLostError);
    await expect(stale[1].unlock()).rejects.toThrow(LockLostError);
    expect(await redis.hgetall(name)).toEqual(stored);
    expect(await redis.pttl(name)).toBeLessThanOrEqual(10_000);
  });

  test('with reentrant: false a writer waits for itself', async ({ client, name }) => {
    const lock = client.getReadWriteLock(name, { reentrant: false }).writeLock();
    expect(await lock.withLock(() => lock.tryLock({ waitTime: 50 }))).toBeNull();
  });

  test("resent commands neither add a reader nor remove another's hold", async ({
    client,
    connect,
    proxy,
    redis,
  }) => {
    const flaky = connect({ redis: proxy.url });
    await withResends(proxy, async (name, resend) => {
      const write = await resend(() => take(writer(flaky, name)));
      const read = await resend(() => inNewFlow(() => write.run(() => reader(flaky, name).lock())));
      await resend(() => write.unlock());
      const bystander = await take(reader(client, name));
      expect((await reader(client, name).inspect()).holders).toMatchObject([
        { holdCount: 1 },
        { holdCount: 1 },
      ]);
      await resend(() => read.unlock());
      expect(await isAvailable(writer(client, name))).toBe(false);
      await bystander.unlock();
      expect(await redis.exists(name)).toBe(0);
    });
  });
});
