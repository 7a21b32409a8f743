// Rounds that end without reaching zero, and ids that count once.
import { LatchBrokenError } from 'latchwork';
import { describe, expect } from 'vitest';
import { permanentKeys, promptly, subscribed } from '../support/primitives.js';
import { staysPending, test, times, until } from '../support/index.js';

const DAY = 86_400_000;
const channelOf = (name) => `redisson_countdownlatch__channel__{${name}}`;
const brokenBy = (reason) =>
  expect.toSatisfy((error) => error instanceof LatchBrokenError && error.message.includes(reason));

/** Arms a latch and starts a waiter that has seen its count. `outcome` is its result or its error. */
async function awaited(client, redis, name, options = {}) {
  const latch = client.getCountDownLatch(name);
  await latch.trySetCount(2, options);
  const outcome = latch.await().catch((error) => error);
  await subscribed(redis, name);
  // The look that follows the subscription.
  await staysPending(outcome);
  return { latch, outcome };
}

/** Makes waiters look again, and tells them nothing. */
const nudge = (redis, name) => redis.publish(channelOf(name), '1');

async function evict(redis, name) {
  await redis.set('ballast', 'x', 'PX', 60_000);
  await redis.pexpire(name, 30_000);
  const others = (await redis.keys('latchwork_*')).map((key) => ['persist', key]);
  await redis.multi(others).exec();
  await redis.config('SET', 'maxmemory-policy', 'volatile-ttl', 'maxmemory', 1);
  await until(async () => !(await redis.exists(name)));
  await redis.config('SET', 'maxmemory', 0);
}

describe.concurrent('a waiter on a latch', () => {
  const LOSSES = {
    'a flush': (redis) => redis.flushall(),
    'a flush and a new round': (redis, name) =>
      redis.multi().flushall().set(name, 2).set(`latchwork_round:{${name}}`, `${Date.now()}000`).exec(),
    'an eviction': evict,
  };

  test.for(Object.keys(LOSSES))('rejects after %s', async (loss, { start, name }) => {
    const { url } = await start.server();
    const redis = start.raw(url);
    const { outcome } = await awaited(
      start.client({ redis: url }).on('warning', () => {}),
      redis,
      name,
    );
    await LOSSES[loss](redis, name);
    await nudge(redis, name);
    expect(await promptly(outcome)).toEqual(brokenBy('Redis lost its count'));
  });

  test('rejects after an empty restart', async ({ start, name }) => {
    const server = await start.server();
    const { outcome } = await awaited(start.client({ redis: server.url }), start.raw(server.url), name);
    await server.restart();
    expect(await outcome).toEqual(brokenBy('Redis lost its count'));
  });

  test('rejects when the data goes back to a time before its round', async ({ client, redis, name }) => {
    const earlier = await awaited(client, redis, name);
    await earlier.latch.delete();
    await earlier.outcome;
    const witness = `latchwork_witness:{${name}}`;
    const snapshot = await redis.dumpBuffer(witness);
    const { outcome } = await awaited(client, redis, name);
    await redis
      .multi()
      .del(name, `latchwork_round:{${name}}`)
      .restore(witness, 60_000, snapshot, 'REPLACE')
      .exec();
    await nudge(redis, name);
    expect(await promptly(outcome)).toEqual(brokenBy('Redis lost its count'));
  });

  test('passes when another library opens it, though the message is lost', async ({
    client,
    redis,
    name,
  }) => {
    const { outcome } = await awaited(client, redis, name);
    await redis.del(name);
    await nudge(redis, name);
    expect(await promptly(outcome)).toBe(true);
  });

  test('passes on the message of another library, though its witness was evicted', async ({
    client,
    redis,
    name,
  }) => {
    const { outcome } = await awaited(client, redis, name);
    await redis.multi().del(name, `latchwork_witness:{${name}}`).publish(channelOf(name), '0').exec();
    expect(await promptly(outcome)).toBe(true);
  });

  test('rejects after fail, as does a late one, until it is set again', async ({ client, redis, name }) => {
    const { latch, outcome } = await awaited(client, redis, name);
    expect([await latch.fail('shard 2\ncrashed'), await latch.fail('again')]).toEqual([true, false]);
    expect(await promptly(outcome)).toEqual(brokenBy(String.raw`"shard 2\ncrashed"`));
    await times(3, () => latch.countDown());
    await expect(latch.await()).rejects.toEqual(brokenBy('shard 2'));
    expect([await redis.get(name), await permanentKeys(redis, name)]).toEqual(['1', []]);
    expect(await redis.pttl(name)).toSatisfy((ttl) => ttl > DAY - 60_000 && ttl <= DAY);

    expect(await latch.trySetCount(1)).toBe(true);
    expect([await latch.await({ waitTime: 0 }), await redis.pttl(name)]).toEqual([false, -1]);
    await latch.countDown();
    expect([await latch.await(), await latch.fail('too late')]).toEqual([true, false]);
  });

  test('rejects though a new round has opened before it looks', async ({ client, redis, name }) => {
    const { latch, outcome } = await awaited(client, redis, name);
    const [, , next] = await Promise.all([
      latch.fail('no'),
      latch.trySetCount(1),
      latch.await(),
      latch.countDown(),
    ]);
    expect([await promptly(outcome), next]).toEqual([brokenBy('"no"'), true]);
  });

  test('passes though the next round has failed before it looks', async ({ client, redis, name }) => {
    const { latch, outcome } = await awaited(client, redis, name);
    await Promise.all([latch.countDown(), latch.countDown(), latch.trySetCount(1), latch.fail('no')]);
    expect(await promptly(outcome)).toBe(true);
  });

  test('rejects at the deadline, as does a late one', async ({ client, redis, name }) => {
    const { latch, outcome } = await awaited(client, redis, name, { expiresIn: 1500 });
    expect(await promptly(outcome)).toEqual(brokenBy('deadline'));
    await times(2, () => latch.countDown());
    await expect(latch.await({ waitTime: 0 })).rejects.toEqual(brokenBy('deadline'));
    expect([await latch.getCount(), await permanentKeys(redis, name)]).toEqual([1, []]);
  });
});

describe.concurrent('countDown(id)', () => {
  test('counts each id once a round, and leaves nothing behind', async ({ client, connect, redis, name }) => {
    const [latch, other] = [client, connect()].map((each) => each.getCountDownLatch(name));
    for (let round = 0; round < 2; round++) {
      await latch.trySetCount(3);
      await Promise.all([
        latch.countDown('round'),
        other.countDown('round'),
        latch.countDown(0),
        other.countDown('0'),
      ]);
      await other.countDown('round');
      expect(await latch.getCount()).toBe(1);
      await latch.countDown('failure');
      expect(await latch.await()).toBe(true);
    }
    await latch.countDown('late');
    expect(await permanentKeys(redis, name)).toEqual([]);
  });

  test('forgets ids and a failure once Java has removed the latch and set it again', async ({
    client,
    redis,
    name,
  }) => {
    const latch = client.getCountDownLatch(name);
    await latch.trySetCount(3);
    await latch.countDown('a');
    await latch.fail('no');
    await redis.set(name, 3);
    await latch.countDown('a');
    expect([await latch.getCount(), await latch.await({ waitTime: 0 })]).toEqual([2, false]);
  });
});
