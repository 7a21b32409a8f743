// No script's cost grows with the number of readers, waiters or re-entries.
import { describe, expect } from 'vitest';
import { costOf } from '../support/commands.js';
import { test as base, times, until } from '../support/index.js';
import { isAvailable, promptly, take } from '../support/primitives.js';

const CROWD = 3000;
/** A script that clears up after a crowd stops at about this many commands, and is sent again. */
const SCRIPT_LIMIT = 1200;
const OWNERS = Array.from({ length: CROWD }, (_, index) => `pod:1:AAAAAAAAAAAA.${index.toString(36)}`);

const test = base.extend({
  own: async ({ start }, use) => {
    const { url } = await start.server();
    const client = start.client({ redis: url });
    const lock = client.getReadWriteLock('x');
    // A new connection runs scripts of its own, which must not count.
    await client.inspect('x');
    await use({ redis: start.raw(url), client, reader: lock.readLock(), writer: lock.writeLock() });
  },
});

/** Readers without markers are those whose leases have ended. */
async function plantReaders(redis, { live }) {
  await redis.hset('x', 'mode', 'read', ...OWNERS.flatMap((owner) => [owner, 1]));
  await redis.pexpire('x', 60_000);
  const markers = live ? OWNERS.map((owner) => ['set', `{x}:${owner}:rwlock_timeout:1`, 1, 'ex', 60]) : [];
  await redis.pipeline(markers).exec();
}

const scored = (score) => OWNERS.flatMap((owner) => [score, owner]);

async function plantFairQueue(redis, deadline) {
  await redis.rpush('redisson_lock_queue:{x}', ...OWNERS);
  await redis.zadd('redisson_lock_timeout:{x}', ...scored(deadline));
  await redis.zadd('latchwork_heartbeats:{x}', ...scored(deadline));
}

describe.concurrent('a crowd', () => {
  test('of readers refuses a writer in a few commands', async ({ own: { redis, writer } }) => {
    await plantReaders(redis, { live: true });
    const cost = await costOf(redis, async () => expect(await writer.tryLock()).toBeNull());
    expect(cost.commands).toBeLessThan(30);
  });

  test('of lapsed readers is dropped in steps, and refuses nobody', async ({ own: { redis, writer } }) => {
    await plantReaders(redis, { live: false });
    const cost = await costOf(redis, async () => expect(await writer.tryLock()).not.toBeNull());
    expect(cost.perScript).toBeLessThan(SCRIPT_LIMIT);
    expect(await redis.hlen('x')).toBe(2);
  });

  test('of lapsed readers does not hide a live one', async ({ own: { redis, reader, writer } }) => {
    const hold = await take(reader);
    await plantReaders(redis, { live: false });
    expect(await isAvailable(writer)).toBe(false);
    const writing = take(writer);
    await until(() => redis.exists('latchwork_order:{x}'));
    await hold.unlock();
    expect(await promptly(writing)).toBeTruthy();
  });

  test('of waiting readers is admitted in steps, before any writer', async ({ own: { redis, writer } }) => {
    const hold = await take(writer);
    await redis.zadd('latchwork_order:{x}', ...scored(0));
    await redis.zadd('latchwork_heartbeats:{x}', ...scored(Date.now() + 60_000));
    const cost = await costOf(redis, () => hold.unlock());
    expect(cost.perScript).toBeLessThan(30);
    expect(cost.scripts).toBeGreaterThan(3);
    expect(await redis.zcount('latchwork_order:{x}', -1, -1)).toBe(CROWD);
    expect(await redis.exists('x')).toBe(0);
    expect(await isAvailable(writer)).toBe(false);
  });

  test('of dead waiting readers is dropped in steps', async ({ own: { redis, writer } }) => {
    await redis.zadd('latchwork_order:{x}', ...scored(-1));
    await redis.zadd('latchwork_heartbeats:{x}', ...scored(1));
    const cost = await costOf(redis, async () => expect(await writer.tryLock()).not.toBeNull());
    expect(cost.perScript).toBeLessThan(SCRIPT_LIMIT);
  });

  test('of dead fair waiters is dropped in steps', async ({ own: { redis, client } }) => {
    await plantFairQueue(redis, 1);
    const lock = client.getFairLock('x');
    const cost = await costOf(redis, async () => expect(await lock.tryLock()).not.toBeNull());
    expect(cost.perScript).toBeLessThan(SCRIPT_LIMIT);
  });

  test('in a fair queue is searched only a few times by one script', async ({ own: { redis, client } }) => {
    await plantFairQueue(redis, Date.now() + 60_000);
    await redis.zadd('latchwork_heartbeats:{x}', ...OWNERS.slice(1000, 2000).flatMap((owner) => [1, owner]));
    const cost = await costOf(redis, () => client.getFairLock('x').tryLock());
    expect(cost.calls(/lrem/)).toBeGreaterThan(0);
    expect(cost.calls(/lrem/) / cost.scripts).toBeLessThan(30);
  });

  test('of readers is inspected page by page', async ({ own: { redis, client } }) => {
    await plantReaders(redis, { live: true });
    const cost = await costOf(redis, async () => {
      const { holders } = await client.inspect('x');
      expect(holders.map(({ id }) => id).sort()).toEqual(OWNERS.toSorted());
    });
    expect(cost.perScript).toBeLessThan(SCRIPT_LIMIT);
  });

  test('of readers is forced out at once', async ({ own: { redis, reader, writer } }) => {
    await plantReaders(redis, { live: true });
    const cost = await costOf(redis, async () => expect(await reader.forceUnlock()).toBe(true));
    expect(cost.commands).toBeLessThan(SCRIPT_LIMIT);
    expect(await isAvailable(writer)).toBe(true);
  });

  test('of re-entries costs each the same', async ({ own: { redis, reader, writer } }) => {
    const DEPTH = 300;
    const cost = await costOf(redis, () =>
      reader.withLock(async (hold) => {
        const holds = await times(DEPTH, () => reader.lock());
        await hold.extend('1m');
        expect(await isAvailable(writer)).toBe(false);
        for (const each of holds) await each.unlock();
      }),
    );
    expect(cost.commands / DEPTH).toBeLessThan(25);
    expect(await redis.keys('*')).toEqual([]);
  });
});
