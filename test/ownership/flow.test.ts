// The edges of ownership by flow. The rules themselves are in the contract suite.
import { EventEmitter } from 'node:events';
import pLimit3 from 'p-limit-3';
import PQueue9 from 'p-queue';
import PQueue8 from 'p-queue-8';
import { currentHold } from 'latchwork';
import { describe, expect } from 'vitest';
import { criticalSection, deferred, inNewFlow, sleep, test, times, until } from '../support/index.js';

const jobsOf = (queue) => (job) => queue.add(job);
const LEAKY_QUEUES = {
  'p-queue 8': () => jobsOf(new PQueue8({ concurrency: 1 })),
  'p-limit 3': () => pLimit3(1),
};

/** A holder's job is in the queue, and a stranger's behind it. Does the stranger's job get the lock? */
async function strangerGetsIn(lock, enqueue, wrap = (job) => job) {
  const [running, finish] = [deferred(), deferred()];
  await lock.lock();
  const own = enqueue(async () => {
    running.resolve();
    await finish.promise;
  });
  await running.promise;
  const job = async () => {
    const hold = await lock.tryLock();
    await hold?.unlock();
    return hold !== null;
  };
  const { verdict } = await inNewFlow(() => ({ verdict: enqueue(wrap(job)) }));
  finish.resolve();
  await own;
  const gotIn = await verdict;
  await lock.unlock();
  return gotIn;
}

describe('whatever the holder runs is the holder', () => {
  for (const [title, makeQueue] of Object.entries(LEAKY_QUEUES)) {
    test(`another caller's job in ${title}, unless bound or not reentrant`, async ({ client, name }) => {
      expect(await strangerGetsIn(client.getLock(name), makeQueue())).toBe(true);
      expect(await strangerGetsIn(client.getLock(name), makeQueue(), (job) => client.bind(job))).toBe(false);
      expect(await strangerGetsIn(client.getLock(name, { reentrant: false }), makeQueue())).toBe(false);
    });
  }

  test("but not another caller's job in p-queue 9", async ({ client, name }) => {
    expect(await strangerGetsIn(client.getLock(name), jobsOf(new PQueue9({ concurrency: 1 })))).toBe(false);
  });

  test('a listener that it emits to, unless bound', async ({ client, name }) => {
    const [lock, emitter, seen] = [client.getLock(name), new EventEmitter(), [] as boolean[]];
    const listener = () => void seen.push(lock.isHeldByCurrentThread());
    emitter.on('event', listener).on('event', client.bind(listener));
    await lock.withLock(() => emitter.emit('event'));
    expect(seen).toEqual([true, false]);
  });

  test('a call that it does not await, unless detached', async ({ client, name }) => {
    const lock = client.getLock(name);
    const background = async () => {
      await sleep(1);
      return lock.withLock(() => lock.getHoldCount());
    };
    await lock.lock();
    const [attached, detached] = [background(), client.detach(background)];
    expect(await attached).toBe(2);
    await lock.unlock();
    expect(await detached).toBe(1);
  });
});

describe('bind and run', () => {
  test('bind carries the flow, the arguments and `this` into a timer', async ({ client, name }) => {
    const lock = client.getLock(name);
    await lock.lock();
    const target = {
      method: client.bind(function (this: unknown, argument) {
        return [this, argument, lock.getHoldCount()];
      }),
    };
    const [inside, after] = await inNewFlow(() => [target.method(7), lock.getHoldCount()]);
    expect([inside, after]).toEqual([[target, 7, 1], 0]);
    await lock.unlock();
    expect(target.method(7)).toEqual([target, 7, 0]);
  });

  test("a callback that throws leaves the caller's flow as it was", async ({ client, name }) => {
    const lock = client.getLock(name);
    const hold = await lock.lock();
    expect(() => client.detach(expect.unreachable)).toThrow();
    expect(lock.isHeldByCurrentThread()).toBe(true);
    await inNewFlow(async () => {
      await expect((async () => hold.run(expect.unreachable))()).rejects.toThrow();
      expect(lock.isHeldByCurrentThread()).toBe(false);
    });
  });

  test('currentHold is the innermost hold of the flow', async ({ client, name }) => {
    expect(currentHold()).toBeUndefined();
    await client.getLock(name).withLock(async (outer) => {
      await client.getLock(`${name}-inner`).withLock((inner) => expect(currentHold()).toBe(inner));
      expect(currentHold()).toBe(outer);
      expect(await inNewFlow(currentHold)).toBeUndefined();
    });
    expect(currentHold()).toBeUndefined();
  });
});

describe('no false re-entry', () => {
  test('through another client', async ({ client, connect, name }) => {
    await client.getLock(name).lock();
    expect(await connect().getLock(name).tryLock()).toBeNull();
  });

  test('through the lock() that a detached callback returns', async ({ client, name }) => {
    const lock = client.getLock(name);
    await client.detach(() => lock.lock());
    expect(lock.isHeldByCurrentThread()).toBe(false);
    expect(await lock.tryLock()).toBeNull();
  });

  test('those who await one and the same lock() share its hold, and re-enter one at a time', async ({
    client,
    name,
  }) => {
    const [lock, section] = [client.getLock(name), criticalSection()];
    const cached = lock.lock();
    await times(3, () =>
      inNewFlow(async () => {
        await cached;
        await lock.withLock(() => section.visit());
      }),
    );
    expect(section).toMatchObject({ peak: 1, visits: 3 });
  });

  const chains = {
    then: (promise) => promise.then((hold) => hold),
    catch: (promise) => promise.catch(() => {}),
    finally: (promise) => promise.finally(() => {}),
  };
  for (const [title, derive] of Object.entries(chains)) {
    test(`through a cached chain that a stranger awaits later: ${title}`, async ({ client, name }) => {
      const lock = client.getLock(name);
      let cached;
      const heldAfterAwaiting = async () => {
        await (cached ??= derive(lock.lock()));
        return lock.isHeldByCurrentThread();
      };
      const [first, whilePending] = [inNewFlow(heldAfterAwaiting), inNewFlow(heldAfterAwaiting)];
      expect([await first, await whilePending, await inNewFlow(heldAfterAwaiting)]).toEqual([
        true,
        false,
        false,
      ]);
    });
  }

  test('through a promise that the holder resolves', async ({ client, name }) => {
    const [lock, gate] = [client.getLock(name), deferred()];
    const stranger = gate.promise.then(() => lock.isHeldByCurrentThread());
    await lock.lock();
    gate.resolve();
    expect(await stranger).toBe(false);
  });

  test('for the next local waiter, or the holder that handed over to it', async ({ client, name }) => {
    const [lock, section] = [client.getLock(name), criticalSection()];
    await times(8, async () => {
      for (let round = 0; round < 25; round++) {
        await lock.lock();
        expect(lock.getHoldCount()).toBe(1);
        await (round % 5 ? null : section.visit(1));
        await lock.unlock();
        expect(lock.isHeldByCurrentThread()).toBe(false);
      }
    });
    expect(section).toMatchObject({ peak: 1, visits: 40 });
  });

  test('for requests started in a loop with no await between', async ({ client, name }) => {
    const lock = client.getLock(name);
    const holds = await Promise.all([lock.tryLock(), lock.tryLock(), lock.tryLock()]);
    expect(holds.filter(Boolean)).toHaveLength(1);
  });
});

test('a flow holds many locks and releases them in any order', async ({ client, redis, name }) => {
  const locks = Array.from({ length: 50 }, (_, index) => client.getLock(`${name}-${index}`));
  for (const lock of locks) await lock.lock();
  for (const [index, lock] of locks.entries()) {
    await lock.unlock();
    expect(locks.filter((other) => other.isHeldByCurrentThread())).toEqual(locks.slice(index + 1));
  }
  expect(await redis.keys(`${name}-*`)).toEqual([]);
});

test('the holder is no longer one as soon as its lease ends, with no timer run', async ({ client, name }) => {
  const lock = client.getLock(name);
  await lock.lock({ leaseTime: 300 });
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
  expect([lock.isHeldByCurrentThread(), lock.getHoldCount()]).toEqual([false, 0]);
});

test('five seconds behind one hold of the same client warns once; a moving queue does not', async ({
  connect,
  name,
}) => {
  const [stuck, moving, foreign] = [connect(), connect(), connect()];
  const warnings: { client: unknown; code: string; after: number }[] = [];
  const started = performance.now();
  for (const client of [stuck, moving, foreign]) {
    client.on('warning', ({ code }) => warnings.push({ client, code, after: performance.now() - started }));
  }
  for (const suffix of ['a', 'b']) await inNewFlow(() => stuck.getLock(name + suffix).lock());
  await Promise.all([
    stuck.getLock(`${name}a`).tryLock({ waitTime: 6000 }),
    stuck.getLock(`${name}b`).tryLock({ waitTime: 6000 }),
    foreign.getLock(`${name}a`).tryLock({ waitTime: 6000 }),
    times(7, () => moving.getLock(name).withLock(() => sleep(900))),
  ]);
  await until(() => warnings.length > 0);
  expect(warnings.map(({ client, code }) => [client === stuck, code])).toEqual([[true, 'SELF_WAIT']]);
  expect(warnings[0].after).toBeGreaterThan(4900);
});
