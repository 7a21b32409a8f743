// The plain lock's events, errors and checks of its arguments.
import { Redis } from 'ioredis';
import * as latchwork from 'latchwork';
import { describe, expect } from 'vitest';
import { aborted, inNewFlow, sleep, test, until, within } from '../support/index.js';

const { createClient, LatchworkError } = latchwork;

function recordEvents(client) {
  const events: [string, Record<string, unknown>][] = [];
  for (const type of ['acquired', 'released', 'timeout', 'lost', 'warning']) {
    client.on(type, (event) => events.push([type, event]));
  }
  return events;
}

const atLeast = (least: number) => expect.toSatisfy((value) => value >= least);

describe('events', () => {
  test('a wait, a hold and a timeout come with their durations; re-entry is silent', async ({
    connect,
    name,
  }) => {
    const [client, other] = [connect(), connect()];
    const [events, lock] = [recordEvents(client), client.getLock(name)];
    const blocker = await other.getLock(name).lock();
    await lock.lock({ waitTime: 50 }).catch(() => {});
    setTimeout(() => blocker.unlock(), 50);
    await lock.withLock(() => lock.withLock(() => sleep(50)));
    await until(() => events.length >= 3);
    expect(events).toEqual([
      ['timeout', { name, kind: 'lock', waitTime: atLeast(45) }],
      ['acquired', { name, kind: 'lock', waitTime: atLeast(40) }],
      ['released', { name, kind: 'lock', holdTime: atLeast(45) }],
    ]);
  });

  test("a loss carries the signal's reason, and no release follows", async ({ connect, redis, name }) => {
    const client = connect({ watchdogTimeout: 600 });
    const hold = await client.getLock(name).lock();
    const events = recordEvents(client);
    await redis.del(name);
    const error = await aborted(hold.signal);
    await hold.unlock().catch(() => {});
    await sleep(20);
    expect(events.filter(([type]) => type !== 'acquired')).toEqual([
      ['lost', { name, kind: 'lock', holdTime: atLeast(0), error }],
    ]);
  });

  test('listeners run outside any flow', async ({ client, name }) => {
    const [lock, seen] = [client.getLock(name), [] as boolean[]];
    await lock.lock();
    for (const type of ['acquired', 'released'] as const) {
      client.on(type, () => seen.push(lock.isHeldByCurrentThread()));
    }
    await client.getLock(`${name}-inner`).withLock(() => {});
    await until(() => seen.length >= 2);
    expect(seen).not.toContain(true);
  });

  test('a listener that throws harms no lock', async ({ client, redis, name }) => {
    const events = recordEvents(client);
    for (const type of ['acquired', 'released', 'warning'] as const) client.on(type, expect.unreachable);
    expect(await client.getLock(name).withLock(() => 'done')).toBe('done');
    expect(await redis.exists(name)).toBe(0);
    await until(() => events.some(([, { code }]) => code === 'LISTENER_THREW'));
  });

  test('with no listener a loss is a process warning, but not a bare lease that ran out', async ({
    connect,
    redis,
    name,
    start,
  }) => {
    const client = connect({ watchdogTimeout: 600 }).removeAllListeners();
    const warnings: string[] = [];
    const listener = start.own(
      (warning) => warnings.push(warning.message),
      (listener) => process.off('warning', listener),
    );
    process.on('warning', listener);

    await aborted((await client.getLock(`${name}-fixed`).lock({ leaseTime: 300 })).signal);
    await client.getLock(`${name}-renewed`).lock();
    await redis.del(`${name}-renewed`);
    await until(() => warnings.length > 0);
    expect(warnings).toEqual([expect.stringContaining(`${name}-renewed`)]);
  });
});

describe('errors', () => {
  const cases = {
    LockTimeoutError: [
      'LOCK_TIMEOUT',
      (lock) => lock.withLock(() => inNewFlow(() => lock.lock({ waitTime: 1 }))),
    ],
    LockNotHeldError: ['LOCK_NOT_HELD', (lock) => lock.unlock()],
    LockLostError: ['LOCK_LOST', (lock, { redis, name }) => lock.withLock(() => redis.del(name))],
    KeyConflictError: [
      'KEY_CONFLICT',
      (lock, { redis, name }) => redis.set(name, 'x').then(() => lock.lock()),
    ],
    ClientClosedError: ['CLIENT_CLOSED', (lock, { client }) => client.close().then(() => lock.lock())],
    RedisUnavailableError: [
      'REDIS_UNAVAILABLE',
      (lock, { proxy }) => {
        proxy.cut();
        return lock.tryLock();
      },
    ],
  } as const;
  for (const [type, [code, provoke]] of Object.entries(cases)) {
    test(`${type} has its code and names the lock`, async ({ connect, proxy, redis, name }) => {
      const client = connect({ redis: proxy.url });
      const error = await provoke(client.getLock(name), { client, proxy, redis, name }).catch(
        (error) => error,
      );
      expect(error).toBeInstanceOf(latchwork[type]);
      expect(error).toBeInstanceOf(LatchworkError);
      expect(error).toMatchObject({
        name: type,
        code,
        objectName: name,
        message: expect.stringContaining(name),
      });
    });
  }
});

describe('arguments', () => {
  const isBadInput = (error) => error instanceof TypeError || error instanceof RangeError;
  const expectRefused = async (call: () => unknown, input: unknown) =>
    expect((async () => call())(), `${String(input)} ${JSON.stringify(input)}`).rejects.toSatisfy(isBadInput);
  const YEAR = 366 * 24 * 3_600_000;

  test('a name is a string of 1 to 1,024 bytes', async ({ client }) => {
    for (const name of ['', undefined, null, 42, {}, ['x'], 'x'.repeat(1025), 'é'.repeat(513)]) {
      await expectRefused(() => client.getLock(name), name);
    }
    expect(await client.getLock('é'.repeat(512)).withLock(() => 'in')).toBe('in');
  });

  test('bad options are refused before anything is sent', async ({ connect, proxy, name }) => {
    const lock = connect({ redis: proxy.url }).getLock(name);
    const requests = proxy.record();
    const leases = [0, 9, -1, NaN, Infinity, YEAR + 1, '', '3000', 'soon', '-3s', true, {}];
    const waits = [-1, NaN, '', 'soon', '-3s', true];
    for (const options of [
      ...leases.map((leaseTime) => ({ leaseTime })),
      ...waits.map((waitTime) => ({ waitTime })),
      ...waits.map((maxHoldTime) => ({ maxHoldTime })),
      { signal: {} },
      { signal: new AbortController() },
      { timeout: 1000 },
      10,
      '3s',
    ]) {
      await expectRefused(() => lock.lock(options), options);
      await expectRefused(() => lock.tryLock(options), options);
      await expectRefused(() => lock.withLock(options, expect.unreachable), options);
    }
    await expectRefused(() => lock.tryLock(10, 30), "Java's arguments");
    await expectRefused(() => lock.withLock(), 'no callback');
    await expectRefused(() => lock.withLock({}, 'fn'), 'no callback');
    await expectRefused(() => lock.withLock(expect.unreachable, { waitTime: 1 }), 'options last');
    expect(requests.join()).not.toContain(name);
  });

  test('a bad extension is refused and the hold goes on', async ({ client, name }) => {
    const hold = await client.getLock(name).lock();
    for (const lease of [undefined, 0, NaN, Infinity, 'soon'])
      await expectRefused(() => hold.extend(lease), lease);
    await hold.unlock();
  });

  test('bad client and lock options are refused', async ({ client, server, name }) => {
    for (const options of [
      { watchdogTimeout: 0 },
      { watchdogTimeout: Infinity },
      { outageTimeout: -1 },
      { replicaAck: -1 },
      { replicaAck: 1.5 },
      { replicaAck: 'all' },
      { keyPrefix: 7 },
      { reentrant: 'no' },
      { prefix: 'app:' },
    ]) {
      await expectRefused(() => createClient({ redis: server.url, ...options }), options);
    }
    for (const options of [{ reentrant: 0 }, { leaseTime: 1000 }]) {
      await expectRefused(() => client.getLock(name, options), options);
    }
    await expectRefused(() => client.close({ grace: -1 }), 'grace');
  });

  test('a duration is milliseconds, fractional too, or has a unit', async ({ client, redis, name }) => {
    const cases = [
      [undefined, 30_000],
      [20_000.5, 20_001],
      ['90s', 90_000],
      ['1.5h', 5_400_000],
      [2 ** 31, 2 ** 31],
    ];
    for (const [leaseTime, ms] of cases as [number, number][]) {
      const ttl = await client.getLock(name).withLock({ leaseTime, waitTime: 1.5 }, () => redis.pttl(name));
      expect(ttl).toBeLessThanOrEqual(ms);
      expect(ttl).toBeGreaterThan(ms - 5000);
    }
  });
});

describe('an ioredis instance as the template', () => {
  test('lends its database and prefix, and is left open and untouched', async ({ start, server, name }) => {
    const template = new Redis(server.url, { db: 3, keyPrefix: 'app:' });
    start.own(template, () => template.disconnect());
    const [holder, waiter] = [start.client({ redis: template }), start.client({ redis: template })];
    const hold = await holder.getLock(name).lock();
    expect(await template.type(name)).toBe('hash');
    const waiting = waiter.getLock(name).withLock(() => 'in');
    await until(async () => (await template.pubsub('CHANNELS', `*${name}*`)).length);

    // Channels ignore the database, so these releases may reach the waiter. They must not let it in.
    for (const redis of [server.url, { port: server.port, host: '127.0.0.1', keyPrefix: 'app:', db: 4 }]) {
      await start
        .client({ redis })
        .getLock(name)
        .withLock({ waitTime: 0 }, () => sleep(20));
    }
    expect(await Promise.race([waiting, sleep(50, 'waiting')])).toBe('waiting');
    await hold.unlock();
    expect(await within(3000, waiting)).toBe('in');
    await Promise.all([holder.close(), waiter.close()]);
    expect(await template.ping()).toBe('PONG');
  });
});

test('a URL in place of the options is refused without being shown', () => {
  expect(() => createClient('redis://user:hunter2@127.0.0.1')).toThrow(/^Pass the URL as an option[^@]*$/);
});

test("a holder that waits behind its helper's re-entry is warned", async ({ client, name }) => {
  const lock = client.getLock(name);
  const warned = new Promise((resolve) => client.once('warning', resolve));
  await lock.lock();
  await Promise.all([lock.lock()]);
  lock.lock().catch(() => {});
  expect(await warned).toMatchObject({ code: 'SELF_WAIT', name });
});

test('a late refusal does not make a waiter forget that a dead client got the turn', async ({
  client,
  connect,
  proxy,
  redis,
  name,
}) => {
  const [line, channel] = [`latchwork_line:{${name}}`, `redisson_lock__channel:{${name}}`];
  const hold = await client.getLock(name).lock();
  const waiter = connect({ redis: proxy.url });
  const waiting = inNewFlow(() => waiter.getLock(name).withLock(() => 'in'));
  await until(async () => (await redis.pubsub('CHANNELS', `*${name}*`)).length === 2);
  await sleep(100);
  proxy.delay({ replies: 300 }, 'commands');
  await redis.del(line);
  await redis.publish(channel, '0');
  await until(() => redis.exists(line));
  await redis.zadd(line, 0, 'dead');
  await hold.unlock();
  expect(await within(3500, waiting)).toBe('in');
});
