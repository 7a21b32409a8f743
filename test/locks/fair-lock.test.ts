import { LockTimeoutError } from 'latchwork';
import { describe, expect } from 'vitest';
import {
  contend,
  isAvailable,
  permanentKeys,
  promptly,
  startWait,
  startWorker,
  take,
  withResends,
} from '../support/primitives.js';
import { inNewFlow, sleep, staysPending, test, times, until, within } from '../support/index.js';

const HOUR = 3_600_000;
const queueKey = (name) => `redisson_lock_queue:{${name}}`;
const timeoutKey = (name) => `redisson_lock_timeout:{${name}}`;
const queued = (redis, name, length) => until(async () => (await redis.llen(queueKey(name))) === length);

/** Starts each waiter once the one before it is in Redis's queue. */
async function lineUp(redis, name, waiters: (() => Promise<unknown>)[]) {
  const ahead = await redis.llen(queueKey(name));
  const results: Promise<unknown>[] = [];
  for (const waiter of waiters) {
    results.push(inNewFlow(waiter));
    await queued(redis, name, ahead + results.length);
  }
  return results;
}

describe.concurrent('FairLock', () => {
  test("one client's waiters are woken in whatever order they rejoin a lost queue", async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const hold = await take(connect().getFairLock(name));
    const waiters = await lineUp(
      redis,
      name,
      Array(8).fill(() => client.getFairLock(name).withLock(() => {})),
    );
    const places = await redis.lrange(queueKey(name), 0, -1);
    await redis
      .multi()
      .del(queueKey(name))
      .lpush(queueKey(name), ...places)
      .exec();
    await sleep(2000); // Each has sent a heartbeat.
    await hold.unlock();
    expect(await promptly(Promise.all(waiters))).toHaveLength(8);
  });

  test('live waiters keep their places long after a dead one would have lost its own', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const hold = await take(client.getFairLock(name));
    const order: string[] = [];
    const waiter = (label) => () =>
      connect()
        .getFairLock(name)
        .withLock(() => order.push(label));
    const early = await lineUp(redis, name, ['b', 'c', 'd'].map(waiter));
    const places = await redis.lrange(queueKey(name), 0, -1);

    // A newcomer's attempt is what clears out the dead.
    const outsider = connect().getFairLock(name);
    for (let second = 0; second < 11; second++) {
      await sleep(1000);
      expect(await isAvailable(outsider)).toBe(false);
      expect(await redis.lrange(queueKey(name), 0, -1)).toEqual(places);
    }
    const late = await lineUp(redis, name, [waiter('newcomer')]);
    await hold.unlock();
    await promptly(Promise.all([...early, ...late]));
    expect(order).toEqual(['b', 'c', 'd', 'newcomer']);
  });

  test('fifty dead waiters cost about as much as one', async ({ client, start, server, redis, name }) => {
    const hold = await take(client.getFairLock(name));
    const worker = await startWorker(start, server.url);
    void times(50, () => worker.run('hold', { kind: 'fair', name })).catch(() => {});
    await queued(redis, name, 50);
    const [live] = await lineUp(redis, name, [() => client.getFairLock(name).withLock(() => 'in')]);

    await worker.kill();
    await hold.unlock();
    expect(await within(9000, live)).toBe('in');
    expect(await redis.exists(queueKey(name), timeoutKey(name))).toBe(0);
  });

  test('a waiter that was paused past its heartbeat is passed over, and then rejoins', async ({
    client,
    start,
    server,
    redis,
    name,
  }) => {
    const hold = await take(client.getFairLock(name));
    const worker = await startWorker(start, server.url);
    const [paused, live] = await lineUp(redis, name, [
      () => worker.run('visit', { kind: 'fair', name, log: `${name}:log`, label: 'paused' }),
      () => client.getFairLock(name).lock(),
    ]);
    worker.pause();
    await hold.unlock();
    const liveHold = await within(9000, live);

    worker.resume();
    await queued(redis, name, 1);
    expect(await staysPending(paused)).toBe(true);
    await liveHold.unlock();
    expect(await promptly(paused)).toBe(1);
  });

  test('serves processes in order of arrival, whatever their clocks say', async ({
    client,
    start,
    server,
    redis,
    name,
  }) => {
    const workers = await Promise.all(
      [HOUR, 0, -HOUR].map((clockSkew) => startWorker(start, server.url, { clockSkew })),
    );
    const hold = await take(client.getFairLock(name));
    const log = `${name}:log`;
    const arrivals = [2, 0, 0, 1, 2, 2, 1, 0, 1];
    const visits = await lineUp(
      redis,
      name,
      arrivals.map((index, label) => () => workers[index].run('visit', { kind: 'fair', name, log, label })),
    );
    const { queue } = await client.getFairLock(name).inspect();
    expect(queue.map(({ pid }) => pid)).toEqual(arrivals.map((index) => workers[index].pid));

    await hold.unlock();
    await promptly(Promise.all(visits));
    expect(await redis.lrange(log, 0, -1)).toEqual(arrivals.map((_, label) => String(label)));
  });

  test('admits one at a time across processes', async ({ start, server, redis, name }) => {
    const target = { kind: 'fair', name };
    const { peak } = await contend({ start, server, redis }, [target, target]);
    expect(peak('fair')).toBe(1);
    expect(await permanentKeys(redis, name)).toEqual([]);
  });

  test('serves calls made in one tick in the order of the calls, on a new client too', async ({
    client,
    name,
  }) => {
    const order: number[] = [];
    await times(150, (index) => client.getFairLock(name).withLock(() => order.push(index)));
    expect(order).toEqual(Array.from({ length: 150 }, (_, index) => index));
  });

  test('a holder that releases and asks again goes to the back', async ({ client, connect, redis, name }) => {
    const order: string[] = [];
    const lock = client.getFairLock(name);
    await lock.lock();
    const waiters = await lineUp(redis, name, [
      () =>
        connect()
          .getFairLock(name)
          .withLock(() => order.push('remote')),
      () => lock.withLock(() => order.push('local')),
    ]);
    await lock.unlock();
    await lock.withLock(() => order.push('again'));
    await Promise.all(waiters);
    expect(order).toEqual(['remote', 'local', 'again']);
  });

  test('re-entry bypasses the queue', async ({ client, connect, redis, name }) => {
    const lock = client.getFairLock(name);
    await lock.lock();
    const [waiter] = await lineUp(redis, name, [
      () =>
        connect()
          .getFairLock(name)
          .withLock(() => 'in'),
    ]);
    await lock.lock({ waitTime: 0 });
    expect(await redis.hvals(name)).toEqual(['2']);
    await lock.unlock();
    expect(await staysPending(waiter)).toBe(true);
    await lock.unlock();
    expect(await promptly(waiter)).toBe('in');
  });

  test('tryLock neither overtakes a waiter nor joins the queue', async ({
    client,
    connect,
    proxy,
    redis,
    name,
  }) => {
    const hold = await take(client.getFairLock(name));
    const [slow] = await lineUp(redis, name, [() => connect({ redis: proxy.url }).getFairLock(name).lock()]);
    proxy.blackHole();
    await hold.unlock();

    expect(await isAvailable(client.getFairLock(name))).toBe(false);
    expect(await redis.exists(name)).toBe(0);
    expect(await redis.llen(queueKey(name))).toBe(1);
    proxy.heal();
    expect(await promptly(slow)).toBeTruthy();
  });

  test('a head that gives up while the lock is free wakes its successor', async ({
    client,
    connect,
    proxy,
    redis,
    name,
  }) => {
    const hold = await take(client.getFairLock(name));
    const head = startWait((options) => connect({ redis: proxy.url }).getFairLock(name).lock(options));
    await queued(redis, name, 1);
    const [next] = await lineUp(redis, name, [
      () =>
        connect()
          .getFairLock(name)
          .withLock(() => 'in'),
    ]);
    expect(await staysPending(next)).toBe(true);

    proxy.blackHole('subscriber');
    await hold.unlock();
    await head.cancel();
    expect(await promptly(next)).toBe('in');
    proxy.heal();
  });

  test('waiters that time out, abort or close leave nothing behind', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    await take(client.getFairLock(name));
    const closing = connect();
    const aborting = startWait((options) => client.getFairLock(name).lock(options));
    const closed = startWait(() => closing.getFairLock(name).lock());
    await queued(redis, name, 2);
    expect(await permanentKeys(redis, name)).toEqual([]);

    await expect(take(client.getFairLock(name), { waitTime: 100 })).rejects.toThrow(LockTimeoutError);
    await aborting.cancel();
    await closing.close();
    await expect(closed.result).rejects.toMatchObject({ code: 'CLIENT_CLOSED' });
    await until(async () => (await redis.exists(queueKey(name), timeoutKey(name))) === 0, 3000);
  });

  test('a waiter that leaves from the middle disturbs nobody', async ({ client, redis, name }) => {
    const lock = client.getFairLock(name);
    const hold = await take(lock);
    const order: number[] = [];
    const waits = [0, 1, 2].map((label) =>
      startWait((options) => lock.withLock(options, () => order.push(label))),
    );
    await queued(redis, name, 3);
    await waits[1].cancel();
    await hold.unlock();
    await promptly(waits[2].result);
    expect(order).toEqual([0, 2]);
  });

  test.for(['expiry', 'forceUnlock'])(
    'the order holds after %s',
    async (ending, { client, connect, redis, name }) => {
      await take(client.getFairLock(name), ending === 'expiry' ? { leaseTime: 1500 } : {});
      const order: number[] = [];
      const lock = connect().getFairLock(name);
      const waits = times(3, (label) => lock.withLock(() => order.push(label)));
      await queued(redis, name, 3);
      if (ending === 'forceUnlock') expect(await connect().getFairLock(name).forceUnlock()).toBe(true);
      await within(4000, waits);
      expect(order).toEqual([0, 1, 2]);
    },
  );

  test('the second waiter follows when the first lets a short lease run out', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const hold = await take(client.getFairLock(name));
    const [, second] = await lineUp(redis, name, [
      () => connect().getFairLock(name).lock({ leaseTime: 300 }),
      () =>
        connect()
          .getFairLock(name)
          .withLock(() => 'in'),
    ]);
    await hold.unlock();
    expect(await promptly(second)).toBe('in');
  });

  test('a resent attempt joins the queue once', async ({ client, connect, proxy, redis }) => {
    const flaky = connect({ redis: proxy.url });
    await withResends(proxy, async (name, resend) => {
      const hold = await take(client.getFairLock(name));
      const waiter = resend(() => take(flaky.getFairLock(name)));
      await until(async () => (await redis.pubsub('CHANNELS', `*${name}*`)).length > 0);
      expect(await redis.llen(queueKey(name))).toBe(1);
      await hold.unlock();
      await (await promptly(waiter)).unlock();
      expect(await redis.exists(name, queueKey(name))).toBe(0);
    });
  });

  test('excludes a plain lock of the same name, and is excluded by it', async ({ client, connect, name }) => {
    const other = connect();
    await client
      .getFairLock(name)
      .withLock(async () => expect(await isAvailable(other.getLock(name))).toBe(false));
    await client
      .getLock(name)
      .withLock(async () => expect(await isAvailable(other.getFairLock(name))).toBe(false));
  });
});
