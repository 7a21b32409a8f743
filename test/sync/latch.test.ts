import { ClientClosedError, RedisUnavailableError } from 'latchwork';
import { describe, expect } from 'vitest';
import {
  expectBadInput,
  permanentKeys,
  promptly,
  startWait,
  startWorker,
  subscribed,
  withResends,
} from '../support/primitives.js';
import { describeWakeUps } from '../support/wake-ups.js';
import { sleep, staysPending, test, times, until } from '../support/index.js';

async function armed(client, name, count = 1) {
  const latch = client.getCountDownLatch(name);
  expect(await latch.trySetCount(count)).toBe(true);
  return latch;
}

const openAndRearm = (latch) => Promise.all([latch.countDown(), latch.trySetCount(1)]);

test('a waiter sees its round end although the next is armed in the same batch', async ({ client, name }) => {
  const latch = client.getCountDownLatch(name);
  await latch.getCount();
  const [, opened] = await Promise.all([
    latch.trySetCount(1),
    latch.await({ waitTime: 2000 }),
    openAndRearm(latch),
  ]);
  expect(opened).toBe(true);
});

describeWakeUps({
  async block(client, name) {
    const latch = await armed(client, name);
    return async () => expect((await openAndRearm(latch))[1]).toBe(true);
  },
  wait: (client, name) => client.getCountDownLatch(name).await(),
});

describe.concurrent('CountDownLatch', () => {
  test('counts down to zero and no further, and can then be set again', async ({ client, redis, name }) => {
    const latch = await armed(client, name, 2);
    expect([await redis.get(name), await redis.pttl(name)]).toEqual(['2', -1]);
    expect(await latch.trySetCount(5)).toBe(false);
    for (const expected of [1, 0, 0]) {
      await latch.countDown();
      expect(await latch.getCount()).toBe(expected);
    }
    expect(await permanentKeys(redis, name)).toEqual([]);
    await armed(client, name, 3);
    expect(await latch.getCount()).toBe(3);
  });

  test('a latch that was never set, or was set to zero, is open', async ({ client, redis, name }) => {
    const latch = client.getCountDownLatch(name);
    expect(await latch.await({ waitTime: 0 })).toBe(true);
    await latch.trySetCount(0);
    expect(await promptly(latch.await())).toBe(true);
    expect(await permanentKeys(redis, name)).toEqual([]);
  });

  test('only one of several racing callers sets the count', async ({ connect, redis, name }) => {
    const outcomes = await times(5, (index) =>
      connect()
        .getCountDownLatch(name)
        .trySetCount(index + 1),
    );
    expect(outcomes.filter(Boolean)).toHaveLength(1);
    expect(await redis.get(name)).toBe(String(outcomes.indexOf(true) + 1));
  });

  test('every waiter in every process wakes at zero, and not before', async ({
    client,
    start,
    server,
    redis,
    name,
  }) => {
    const latch = await armed(client, name, 41);
    const workers = await times(2, () => startWorker(start, server.url));
    const call = (index, method) =>
      workers[index % 2].run('call', { factory: 'getCountDownLatch', name, method });
    const waiters = [...Array.from({ length: 5 }, () => latch.await()), call(0, 'await'), call(1, 'await')];
    await subscribed(redis, name);

    await times(40, (index) => call(index, 'countDown'));
    expect(await staysPending(Promise.race(waiters))).toBe(true);
    await call(0, 'countDown');
    expect(await promptly(Promise.all(waiters))).toEqual(Array(7).fill(true));
  });

  test('waiters wake though the latch is set again at once, and later ones wait', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const latch = await armed(client, name);
    const other = connect().getCountDownLatch(name);
    const waiters = times(5, () => other.await());
    await subscribed(redis, name);
    expect(await staysPending(waiters)).toBe(true);
    await openAndRearm(latch);
    const late = other.await();

    expect(await promptly(waiters)).toEqual(Array(5).fill(true));
    expect(await staysPending(late)).toBe(true);
    await latch.countDown();
    expect(await promptly(late)).toBe(true);
  });

  test('a late message from the last round does not open this one', async ({
    client,
    connect,
    proxy,
    redis,
    name,
  }) => {
    const latch = await armed(client, name);
    const other = connect({ redis: proxy.url }).getCountDownLatch(name);
    const early = other.await();
    await subscribed(redis, name);
    expect(await staysPending(early)).toBe(true);
    proxy.blackHole('subscriber');
    await openAndRearm(latch);
    const late = other.await({ waitTime: 1000 });
    await sleep(200);
    proxy.heal();
    expect(await promptly(Promise.all([early, late]))).toEqual([true, false]);
  });

  test('a waiter that was paused through several rounds returns', async ({
    client,
    start,
    server,
    redis,
    name,
  }) => {
    const latch = await armed(client, name);
    const worker = await startWorker(start, server.url);
    const waiting = worker.run('call', { factory: 'getCountDownLatch', name, method: 'await' });
    await subscribed(redis, name);
    worker.pause();
    for (let round = 0; round < 3; round++) await openAndRearm(latch);
    worker.resume();
    expect(await promptly(waiting)).toBe(true);
    expect(await latch.getCount()).toBe(1);
  });

  test('delete wakes the waiters', async ({ client, connect, redis, name }) => {
    const latch = await armed(client, name, 3);
    const waiters = times(2, () => connect().getCountDownLatch(name).await());
    await subscribed(redis, name);
    await latch.delete();
    expect(await promptly(waiters)).toEqual([true, true]);
    expect(await permanentKeys(redis, name)).toEqual([]);
  });

  test('a latch of the same name in another database does not open it', async ({
    client,
    connect,
    server,
    redis,
    name,
  }) => {
    const latch = await armed(client, name);
    const waiting = latch.await();
    await subscribed(redis, name);
    await (await armed(connect({ redis: `${server.url}/1` }), name)).countDown();
    expect(await staysPending(waiting, 300)).toBe(true);
    await latch.countDown();
    expect(await promptly(waiting)).toBe(true);
  });

  test('a waiter that times out or aborts disturbs no other, and none stays subscribed', async ({
    client,
    redis,
    name,
  }) => {
    const latch = await armed(client, name);
    const aborting = startWait((options) => latch.await(options));
    await subscribed(redis, name);
    const patient = latch.await();
    expect(await latch.await({ waitTime: 0 })).toBe(false);
    expect(await latch.await({ waitTime: '100ms' })).toBe(false);
    await aborting.cancel();
    await latch.countDown();
    expect(await promptly(patient)).toBe(true);
    await until(async () => (await redis.pubsub('CHANNELS', `*${name}*`)).length === 0);
  });

  test('an outage or a close is not mistaken for a timeout', async ({
    client,
    connect,
    proxy,
    redis,
    name,
  }) => {
    const waiting = startWait(async () => (await armed(client, name)).await());
    await subscribed(redis, name);
    await client.close();
    await expect(waiting.result).rejects.toThrow(ClientClosedError);

    proxy.cut();
    const unreachable = connect({ redis: proxy.url }).getCountDownLatch(name);
    await expect(unreachable.await({ waitTime: 100 })).rejects.toThrow(RedisUnavailableError);
  });

  test('every resent change takes effect once, even if the latch has moved on', async ({
    client,
    connect,
    proxy,
  }) => {
    const flaky = connect({ redis: proxy.url });
    await withResends(proxy, async (name, resend) => {
      const [latch, direct] = [flaky, client].map((each) => each.getCountDownLatch(name));
      expect(await resend(() => latch.trySetCount(2))).toBe(true);
      await resend(() => latch.countDown());
      expect(await direct.getCount()).toBe(1);
      await resend(
        () => latch.countDown(),
        () => direct.trySetCount(4),
      );
      expect(await direct.getCount()).toBe(4);
      await resend(
        () => latch.delete(),
        () => direct.trySetCount(1),
      );
      expect(await direct.getCount()).toBe(1);
      await direct.countDown();
      expect(
        await resend(
          () => latch.trySetCount(1),
          () => direct.countDown(),
        ),
      ).toBe(true);
      expect(await direct.getCount()).toBe(0);

      await direct.trySetCount(1);
      expect(
        await resend(
          () => latch.fail('no'),
          () => direct.trySetCount(1),
        ),
      ).toBe(true);
      await resend(
        () => latch.countDown('a'),
        () => direct.trySetCount(2),
      );
      expect([await direct.getCount(), await direct.await({ waitTime: 0 })]).toEqual([2, false]);
    });
  });

  test('refuses bad input before it writes', async ({ client, redis, name }) => {
    const latch = client.getCountDownLatch(name);
    for (const count of [1.5, -1, NaN, Infinity, '2', undefined])
      await expectBadInput(() => latch.trySetCount(count));
    for (const options of [10, { waitTime: -1 }, { waitTime: NaN }, { leaseTime: 1000 }, { signal: true }]) {
      await expectBadInput(() => latch.await(options));
    }
    for (const options of [10, null, { expiresIn: 0 }, { expiresIn: '30' }, { ttl: 5 }]) {
      await expectBadInput(() => latch.trySetCount(1, options));
    }
    for (const id of ['', 1.5, null, {}, '\ud800', 'x'.repeat(1025)])
      await expectBadInput(() => latch.countDown(id));
    for (const message of [undefined, 7, new Error('x')]) await expectBadInput(() => latch.fail(message));
    await expectBadInput(() => client.getCountDownLatch(''));
    expect(await redis.keys(`*${name}*`)).toEqual([]);
  });
});
