// Users get documented members and nothing else.
import { inspect } from 'node:util';
import * as latchwork from 'latchwork';
import { describe, expect } from 'vitest';
import { test } from './support/index.js';

/** The named members of `object`, its own and its classes', short of `base`. */
function membersOf(object, base = Object.prototype) {
  const names = [];
  for (let at = object; at !== base; at = Object.getPrototypeOf(at))
    names.push(...Object.getOwnPropertyNames(at));
  return [...new Set(names)].filter((name) => name !== 'constructor').sort();
}

const HOLD = ['extend', 'release', 'run', 'signal', 'transfer', 'unlock'];
const LOCK =
  'forceUnlock getHoldCount inspect isHeldByCurrentThread isLocked lock name remainTimeToLive tryLock unlock withLock'.split(
    ' ',
  );

const locks = {
  plain: (client, name) => client.getLock(name),
  fair: (client, name) => client.getFairLock(name),
  fenced: (client, name) => client.getFencedLock(name),
  read: (client, name) => client.getReadWriteLock(name).readLock(),
  write: (client, name) => client.getReadWriteLock(name).writeLock(),
  multi: (client, name) => client.getMultiLock(name, `${name}:b`),
  red: (client, name) => client.getRedLock(client.getLock(name)),
};

describe.concurrent.each(Object.keys(locks))('a %s lock', (kind) => {
  test('and its hold have only their documented members', async ({ client, name }) => {
    const lock = locks[kind](client, name);
    const hold = await lock.lock();
    expect(membersOf(lock)).toEqual([...LOCK, ...(kind === 'fenced' ? ['getToken'] : [])].sort());
    expect(membersOf(hold)).toEqual([...HOLD, ...(kind === 'fenced' ? ['token'] : [])].sort());
    expect(JSON.stringify([lock, hold]) + inspect([lock, hold], { depth: 9 })).not.toContain('127.0.0.1');
    await hold.unlock();
  });

  test('is freed by hold.release(), beside other calls in the same batch', async ({
    client,
    redis,
    name,
  }) => {
    const holds = await Promise.all([locks[kind](client, name).lock(), client.getLock(`${name}:c`).lock()]);
    await Promise.all([holds[0].release(), holds[1].unlock()]);
    expect(await redis.exists(name, `${name}:b`, `${name}:c`)).toBe(0);
  });
});

test('permits and the contexts of callbacks have only their documented members', async ({ client, name }) => {
  const expirable = client.getPermitExpirableSemaphore(`${name}:e`, { permits: 1 });
  const semaphore = client.getSemaphore(`${name}:s`, { permits: 1 });
  expect(await expirable.withPermit((permit) => membersOf(permit))).toEqual([
    'extend',
    'id',
    'release',
    'signal',
  ]);
  expect(await semaphore.withPermit((context) => membersOf(context))).toEqual(['extend', 'signal']);
  const run = await client.runOnce(name, { within: '1s' }, (context) => membersOf(context));
  expect(run.value).toEqual(['extend', 'signal']);
});

test('the client and its synchronizers keep their state to themselves', async ({ client, name }) => {
  await client.getLock(name).withLock(() => {});
  expect(client).toBeInstanceOf(latchwork.Client);
  // These two are the emitter's.
  expect(Object.keys(client)).toEqual(['_events', '_eventsCount']);
  for (const factory of [
    'getSemaphore',
    'getPermitExpirableSemaphore',
    'getCountDownLatch',
    'getReadWriteLock',
  ]) {
    expect(JSON.parse(JSON.stringify(client[factory](name)))).toEqual({ name });
  }
});

test('a test can make each error from a name', () => {
  const classes = Object.entries(latchwork).filter(
    ([, value]) => value?.prototype instanceof latchwork.LatchworkError,
  );
  expect(classes.length).toBeGreaterThanOrEqual(8);
  for (const [name, ErrorClass] of classes) {
    const error = new ErrorClass('stock:42');
    expect(error).toMatchObject({
      name,
      objectName: 'stock:42',
      message: expect.stringContaining('stock:42'),
    });
    expect(error.message).not.toContain('undefined');
  }
});
