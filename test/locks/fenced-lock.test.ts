import { KeyConflictError, LockLostError } from 'latchwork';
import { describe, expect } from 'vitest';
import { contend, permanentKeys, take, withResends } from '../support/primitives.js';
import { test, times } from '../support/index.js';

const counterKey = (name) => `redisson_lock_token:{${name}}`;
const nextToken = (client, name): Promise<number> =>
  client.getFencedLock(name).withLock(({ token }) => token);

function expectRising(tokens: number[]) {
  expect(tokens.every(Number.isSafeInteger)).toBe(true);
  expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
}

describe.concurrent('FencedLock', () => {
  test('getToken gives the latest token of any client, and writes nothing', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const lock = client.getFencedLock(name);
    expect(await lock.getToken()).toBeNull();
    expect(await redis.keys(`*${name}*`)).toEqual([]);
    const hold = await take(connect().getFencedLock(name));
    const other = client.getFencedLock(`${name}:other`);
    expect(await Promise.all([lock.getToken(), other.getToken()])).toEqual([hold.token, null]);
    await hold.unlock();
    expect(await lock.getToken()).toBe(hold.token);
    await redis.set(counterKey(name), 'data');
    await expect(lock.getToken()).rejects.toThrow(KeyConflictError);
  });

  test('tokens rise across release, expiry, forceUnlock and a deleted counter', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const tokens = [await nextToken(client, name)];
    tokens.push((await take(client.getFencedLock(name), { leaseTime: 400 })).token);
    tokens.push((await take(connect().getFencedLock(name))).token);
    await client.getFencedLock(name).forceUnlock();
    tokens.push(await nextToken(client, name));
    expect(await redis.del(counterKey(name))).toBe(1);
    tokens.push(await nextToken(client, name));
    expectRising(tokens);
  });

  test('tokens rise across a restart that lost the counter', async ({ start, name }) => {
    const server = await start.server();
    const client = start.client({ redis: server.url });
    const before = await times(20, () => nextToken(client, name));
    await server.restart();
    expect(await start.raw(server.url).exists(counterKey(name))).toBe(0);
    expect(await nextToken(client, name)).toBeGreaterThan(Math.max(...before));
  });

  test('tokens rise in the order in which processes hold the lock', async ({
    start,
    server,
    redis,
    name,
  }) => {
    const target = { kind: 'fenced', name };
    const { entries, peak } = await contend({ start, server, redis }, [target, target, target]);
    expect(peak('fenced')).toBe(1);
    expectRising(entries.map(({ token }) => token!));
  });

  test('each flow of one client gets its own token, however fast the hand-over', async ({ client, name }) => {
    const tokens: number[] = [];
    await times(100, () => client.getFencedLock(name).withLock(({ token }) => tokens.push(token)));
    expectRising(tokens);
  });

  test("a token is at least Redis's time in microseconds, and is stored in full", async ({
    client,
    redis,
    name,
  }) => {
    const [seconds, microseconds] = (await redis.time()).map(Number);
    const token = await nextToken(client, name);
    expect(token).toBeGreaterThanOrEqual(seconds * 1e6 + microseconds);
    expect(await redis.get(counterKey(name))).toBe(String(token));
  });

  test('a counter that is ahead of the clock goes on rising', async ({ client, redis, name }) => {
    const ahead = 8_000_000_000_000_001;
    await redis.set(counterKey(name), ahead);
    expectRising([ahead, await nextToken(client, name), await nextToken(client, name)]);
  });

  test('re-entry keeps its token, and neither it nor a refusal moves the counter', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const { token } = await client.getFencedLock(name).lock();
    expect((await client.getFencedLock(name).lock()).token).toBe(token);
    expect(await nextToken(client, name)).toBe(token);
    expect(await connect().getFencedLock(name).tryLock()).toBeNull();
    expect(await redis.get(counterKey(name))).toBe(String(token));
  });

  test('a fenced hold nested in a plain hold of the same name is refused, since it has no token to share', async ({
    client,
    name,
  }) => {
    await client.getLock(name).withLock(async () => {
      await expect(nextToken(client, name)).rejects.toMatchObject({ code: 'KEY_CONFLICT' });
    });
  });

  test('a resent acquisition is one hold with one token', async ({ connect, proxy, redis }) => {
    const client = connect({ redis: proxy.url });
    await withResends(proxy, async (name, resend) => {
      let issued;
      const hold = await resend(
        () => take(client.getFencedLock(name)),
        async () => (issued = await redis.get(counterKey(name))),
      );
      expect(String(hold.token)).toBe(issued);
      expect(await redis.get(counterKey(name))).toBe(issued);
      await hold.unlock();
      expect(await redis.exists(name)).toBe(0);
    });
  });

  test('a holder that lost the lock keeps its stale token', async ({ client, connect, name }) => {
    const stale = await take(client.getFencedLock(name));
    const { token } = stale;
    await connect().getFencedLock(name).forceUnlock();
    const successor = await take(connect().getFencedLock(name));
    await expect(stale.extend('1m')).rejects.toThrow(LockLostError);
    expect(stale.token).toBe(token);
    expect(successor.token).toBeGreaterThan(token);
  });

  test('a name costs one permanent key', async ({ client, redis, name }) => {
    const names = Array.from({ length: 200 }, (_, index) => `${name}:${index}`);
    await Promise.all(names.map((each) => nextToken(client, each)));
    expect(await permanentKeys(redis, name)).toEqual(names.map(counterKey).sort());
  });

  test("other data at the counter's key is left alone, and no lock is taken", async ({
    client,
    redis,
    name,
  }) => {
    await redis.set(counterKey(name), 'text');
    await expect(client.getFencedLock(name).tryLock()).rejects.toThrow(KeyConflictError);
    expect(await redis.get(counterKey(name))).toBe('text');
    expect(await redis.exists(name)).toBe(0);
  });
});
