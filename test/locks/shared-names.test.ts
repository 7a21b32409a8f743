// What happens when two kinds of object, or an object and the application's data, are given one name.
import { KeyConflictError } from 'latchwork';
import { describe, expect } from 'vitest';
import { take } from '../support/primitives.js';
import { inNewFlow, test } from '../support/index.js';

const lockCalls = (lock) => [() => lock.lock(), () => lock.tryLock(), () => lock.forceUnlock()];
const callsOf = (object, calls) =>
  calls.map(
    ([method, ...args]) =>
      () =>
        object[method](...args),
  );

/** Objects of one family are stored alike, and may share a name. */
const FAMILIES = {
  lock: {
    occupy: (client, name) => take(client.getLock(name)),
    calls: (client, name) =>
      [client.getLock(name), client.getFairLock(name), client.getFencedLock(name)].flatMap(lockCalls),
  },
  'read-write lock': {
    occupy: (client, name) => take(client.getReadWriteLock(name).readLock()),
    calls: (client, name) =>
      [client.getReadWriteLock(name).readLock(), client.getReadWriteLock(name).writeLock()].flatMap(
        lockCalls,
      ),
  },
  'rate limiter': {
    occupy: (client, name) => client.getRateLimiter(name, { rate: 2, per: '1m' }).acquire(),
    calls: (client, name) =>
      callsOf(client.getRateLimiter(name, { rate: 1, per: '1s' }), [
        ['acquire'],
        ['consume'],
        ['trySetRate', 1, '1s'],
        ['setRate', 1, '1s'],
        ['availablePermits'],
        ['delete'],
      ]),
  },
  'semaphore or latch': {
    occupy: (client, name) => client.getSemaphore(name).trySetPermits(2),
    calls: (client, name) => [
      ...callsOf(client.getSemaphore(name, { permits: 1 }), [
        ['acquire'],
        ['withPermit', () => {}],
        ['release'],
        ['trySetPermits', 1],
        ['addPermits', 1],
        ['availablePermits'],
        ['drainPermits'],
        ['delete'],
      ]),
      ...callsOf(client.getPermitExpirableSemaphore(name), [
        ['acquire'],
        ['trySetPermits', 1],
        ['setPermits', 1],
        ['availablePermits'],
        ['delete'],
      ]),
      ...callsOf(client.getCountDownLatch(name), [
        ['trySetCount', 1],
        ['countDown'],
        ['getCount'],
        ['await'],
        ['delete'],
      ]),
    ],
  },
};

const APPLICATION_DATA = {
  text: (redis, name) => redis.set(name, 'text'),
  'a fraction': (redis, name) => redis.set(name, '1.5'),
  'a list': (redis, name) => redis.rpush(name, '1'),
  'a hash of counts that never expires': (redis, name) => redis.hset(name, 'views', 1),
  'a hash with a mode that never expires': (redis, name) => redis.hset(name, 'mode', 'read', 'views', 1),
  'a cart that expires': (redis, name) => redis.multi().hset(name, 'sku-123', 2).expire(name, 600).exec(),
  'a hash of counts with a mode that expires': (redis, name) =>
    redis.multi().hset(name, 'mode', 'read', 'page:1', 2).expire(name, 600).exec(),
  'a hash of text that expires': (redis, name) =>
    redis.multi().hset(name, 'user', 'a').expire(name, 600).exec(),
};

async function expectConflicts(calls, redis, name) {
  const snapshot = async () => [await redis.dumpBuffer(name), Math.ceil((await redis.pttl(name)) / 30_000)];
  const before = await snapshot();
  for (const [index, call] of calls.entries()) {
    const error = await inNewFlow(call).catch((error) => error);
    expect(error, `call ${index}`).toBeInstanceOf(KeyConflictError);
    expect(error.objectName).toBe(name);
    expect(await snapshot()).toEqual(before);
  }
}

describe.concurrent.for(Object.keys(FAMILIES))('a %s', (family) => {
  const { calls } = FAMILIES[family];

  test.for(Object.keys(FAMILIES).filter((other) => other !== family))(
    'leaves a %s alone',
    async (other, { client, connect, redis, name }) => {
      await FAMILIES[other].occupy(connect(), name);
      await expectConflicts(calls(client, name), redis, name);
    },
  );

  test.for(Object.keys(APPLICATION_DATA))('leaves %s alone', async (data, { client, redis, name }) => {
    await APPLICATION_DATA[data](redis, name);
    await expectConflicts(calls(client, name), redis, name);
  });
});

test("a semaphore leaves other data at its permits' key alone", async ({ client, redis, name }) => {
  const permitsKey = `{${name}}:timeout`;
  await redis.mset(name, 2, permitsKey, 'text');
  const semaphore = client.getPermitExpirableSemaphore(name);
  await expect(semaphore.acquire()).rejects.toThrow(KeyConflictError);
  await expect(semaphore.delete()).rejects.toThrow(KeyConflictError);
  expect(await redis.mget(name, permitsKey)).toEqual(['2', 'text']);
});

test.for(Object.keys(APPLICATION_DATA))(
  '%s is no lock to the client',
  async (data, { client, redis, name }) => {
    await APPLICATION_DATA[data](redis, name);
    await expectConflicts([() => client.forceUnlock(name)], redis, name);
    if (data.includes('hash') || data.includes('cart'))
      await expectConflicts([() => client.inspect(name)], redis, name);
    for await (const lock of client.list(name)) expect(lock).toBeUndefined();
  },
);
