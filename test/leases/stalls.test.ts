// Outages and blocked event loops that begin at awkward moments.
import { LockLostError, LockNotHeldError, RedisUnavailableError } from 'latchwork';
import { describe, expect } from 'vitest';
import { expectLoss, subscribed, take } from '../support/primitives.js';
import { inNewFlow, sleep, test } from '../support/index.js';

function block(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

describe('a blocked event loop', () => {
  test('is not taken for an outage', async ({ client, name }) => {
    const lock = client.getLock(name);
    const hold = await take(lock);
    const waiter = inNewFlow(() => lock.tryLock({ waitTime: 500 }));
    await sleep(50);
    await inNewFlow(() => {
      void hold.unlock();
      block(1200);
    });
    expect(await waiter).not.toBeNull();
  });

  test('does not cost a grant that is read late its first renewal', async ({ connect, name }) => {
    const client = connect({ watchdogTimeout: 2400 });
    await client.inspect(name);
    const work = client.getLock(name).withLock(() => sleep(1000, 'done'));
    await new Promise((resolve) => process.nextTick(resolve));
    block(1650);
    expect(await work).toBe('done');
  });
});

describe.concurrent('an outage', () => {
  test('is not called busy behind a waiter, and each caller gets its own outageTimeout', async ({
    connect,
    proxy,
    redis,
    name,
  }) => {
    await take(connect().getLock(name));
    const lock = connect({ redis: proxy.url, outageTimeout: 3000 }).getLock(name);
    const first = take(lock).catch((error) => error);
    await subscribed(redis, name);
    await sleep(200);
    proxy.cut();
    await sleep(500);
    await expect(lock.tryLock()).rejects.toThrow(RedisUnavailableError);

    const second = take(lock);
    expect(await first).toBeInstanceOf(RedisUnavailableError);
    proxy.heal();
    await redis.del(name);
    expect(await second).toBeTruthy();
  });

  test('is ridden out by a MultiLock', async ({ connect, proxy, name }) => {
    proxy.cut();
    const taking = take(connect({ redis: proxy.url }).getMultiLock(name, `${name}:other`));
    await sleep(1500);
    proxy.heal();
    expect(await taking).toBeTruthy();
  });

  test('does not let a waiting process exit in silence', async ({ start, client, proxy, name }) => {
    await client.getLock(name).lock();
    const attempt = proxy.holdRequest(name);
    const child = start.child(new URL('../fixtures/lone-waiter.js', import.meta.url), {
      args: [proxy.url, name],
    });
    await attempt.caught;
    proxy.cut('subscriber');
    await attempt.deliver();
    await sleep(200);
    proxy.cut();
    await child.exited;
    expect(child.output).toBe('REDIS_UNAVAILABLE\n');
  });
});

test('a fixed lease that another client removes is lost by the next round', async ({ connect, name }) => {
  const lock = connect({ watchdogTimeout: 900 }).getLock(name);
  const hold = await take(lock, { leaseTime: '1h' });
  await connect().forceUnlock(name);
  await expectLoss(hold.signal);
  expect(await lock.tryLock()).not.toBeNull();
});

test.for(['getLock', 'getMultiLock'])(
  '%s: a holder that unlocks before its timer has fired is the only one told of the loss',
  async (factory, { client, name }) => {
    const lock = client[factory](name);
    await lock.lock({ leaseTime: 300 });
    block(300);
    await expect(lock.unlock()).rejects.toThrow(LockLostError);
    await expect(inNewFlow(() => lock.unlock())).rejects.toThrow(LockNotHeldError);
  },
);

test('a holder that unlocks before the timer has fired is the only one told', async ({ client, name }) => {
  const lock = client.getLock(name);
  await lock.lock({ leaseTime: 300 });
  block(300);
  await expect(lock.unlock()).rejects.toThrow(LockLostError);
  await expect(inNewFlow(() => lock.unlock())).rejects.toThrow(LockNotHeldError);
});
