// Faults of the server itself, and churn. Each test that disturbs a server has its own.
import { Redis } from 'ioredis';
import { KeyConflictError, LockLostError, RedisUnavailableError } from 'latchwork';
import { describe, expect, vi } from 'vitest';
import { LEASE, PROMPTLY, eventually, failureOf, promptly } from '../contract/stage.js';
import { aborted, criticalSection, sleep, test as base, times, until, within } from '../support/index.js';

vi.setConfig({ maxConcurrency: 12 });

const test = base.extend<{ own }>({
  own: async ({ start }, use) => {
    const server = await start.server();
    const connect = (options = {}) => start.client({ redis: server.url, ...options });
    await use({ server, connect, redis: start.raw(server.url) });
  },
});

const channelsOf = (redis) => redis.pubsub('CHANNELS', '*lock__channel*');
const someoneWaits = (redis) => until(async () => (await channelsOf(redis)).length);

describe.concurrent('a server that fails', () => {
  for (const fault of ['pause', 'kill'] as const) {
    test(`${fault}: calls end as unavailable, whatever the template's resend settings`, async ({
      own,
      start,
      name,
    }) => {
      const settings = { autoResendUnfulfilledCommands: false, enableOfflineQueue: false, lazyConnect: true };
      const clients = [own.connect(), start.client({ redis: new Redis(own.server.url, settings) })];
      for (const client of clients) await client.getLock(name).withLock(() => {});
      await own.server[fault]();
      const calls = clients.map((client) => failureOf(client.getLock(name).lock({ waitTime: 300 })));
      for (const call of calls)
        expect(await within(1000 + PROMPTLY, call)).toBeInstanceOf(RedisUnavailableError);

      await own.server[fault === 'pause' ? 'resume' : 'restart']();
      for (const client of clients) await client.getLock(name).withLock({ waitTime: 8000 }, () => {});
    });
  }

  test('a wait that ends during an outage is unavailable, though it began as busy', async ({ own, name }) => {
    await own.connect().getLock(name).lock();
    const waiter = failureOf(
      own
        .connect()
        .getLock(name)
        .tryLock({ waitTime: 2 * LEASE }),
    );
    await someoneWaits(own.redis);
    await own.server.kill();
    expect(await waiter).toBeInstanceOf(RedisUnavailableError);
  });

  test('a sleeping waiter without limit gives up after outageTimeout', async ({ own, name }) => {
    await own.connect().getLock(name).lock();
    const waiter = failureOf(own.connect({ outageTimeout: LEASE }).getLock(name).lock());
    await someoneWaits(own.redis);
    await own.server.kill();
    expect(await within(LEASE + PROMPTLY, waiter)).toBeInstanceOf(RedisUnavailableError);
  });

  test('questions end after outageTimeout too', async ({ own, name }) => {
    const lock = own.connect({ outageTimeout: 500 }).getLock(name);
    await own.server.pause();
    const calls = [lock.isLocked(), lock.remainTimeToLive(), lock.inspect(), lock.forceUnlock()].map(
      failureOf,
    );
    for (const call of calls) expect(await promptly(call)).toBeInstanceOf(RedisUnavailableError);
  });

  test('a client made before its server is up connects when it is', async ({ own, name }) => {
    await own.server.kill();
    const call = own
      .connect()
      .getLock(name)
      .withLock(() => 'in');
    await sleep(300);
    await own.server.restart();
    expect(await call).toBe('in');
  });

  test('bad or missing credentials fail at once, and do not show', async ({ start, name }) => {
    const { port } = await start.server({ args: ['--requirepass', 'right'] });
    const lockAs = (credentials) =>
      start.client({ redis: `redis://${credentials}127.0.0.1:${port}`, outageTimeout: '1m' }).getLock(name);
    for (const credentials of [':mistaken@', '']) {
      const error = await promptly(failureOf(lockAs(credentials).lock()));
      expect(error).toBeInstanceOf(RedisUnavailableError);
      expect(error).toMatchObject({
        message: expect.not.stringContaining('mistaken'),
        cause: { message: expect.stringMatching(/WRONGPASS|NOAUTH/) },
      });
    }
    expect(await lockAs(':right@').withLock(() => 'in')).toBe('in');
  });

  test('an emptied script cache shows nowhere', async ({ own, name }) => {
    const client = own.connect({ watchdogTimeout: LEASE });
    const flush = () => own.redis.script('FLUSH');
    await client.getLock(name).withLock(flush);
    await flush();
    const holds = await times(100, (index) => client.getLock(`${name}-${index}`).lock());
    for (let round = 0; round < 8; round++) await flush().then(() => sleep(LEASE / 6));
    expect(await own.redis.keys(`${name}-*`)).toHaveLength(100);
    await flush();
    await Promise.all(holds.map((hold) => hold.unlock()));
    expect(await own.redis.keys(`${name}-*`)).toEqual([]);
  });

  test('renewal and a new call outlast BUSY replies', async ({ own, start, name }) => {
    const client = own.connect({ watchdogTimeout: 2 * LEASE });
    await own.redis.config('SET', 'lua-time-limit', '10');
    const hold = await client.getLock(name).lock();
    const hog = start
      .raw(own.server.url)
      .eval('while true do end', 0)
      .catch(() => {});
    await until(() => own.redis.get(name).catch((error) => error.message.startsWith('BUSY')));
    const call = client.getLock(`${name}-new`).withLock(() => 'in');
    await sleep(1100);
    await Promise.all([own.redis.script('KILL'), hog]);
    expect(await call).toBe('in');
    expect(
      await own
        .connect()
        .getLock(name)
        .tryLock({ waitTime: 2 * LEASE }),
    ).toBeNull();
    await hold.unlock();
  });

  test('holders and waiters outlast CLIENT KILL', async ({ own, name }) => {
    const hold = await own.connect({ watchdogTimeout: LEASE }).getLock(name).lock();
    const waiter = own.connect().getLock(name).lock();
    await someoneWaits(own.redis);
    for (let round = 0; round < 5; round++) {
      for (const type of ['normal', 'pubsub']) await own.redis.client('KILL', 'TYPE', type);
      await sleep(LEASE / 3);
    }
    await hold.unlock();
    await (await promptly(waiter)).unlock();
  });

  test('without channel rights, waiters poll and warn once', async ({ own, name }) => {
    await own.redis.acl('SETUSER', 'default', 'resetchannels');
    const [holder, client, warnings] = [own.connect(), own.connect(), [] as string[]];
    holder.on('warning', () => {});
    client.on('warning', ({ code }) => warnings.push(code));
    for (const suffix of ['a', 'b']) {
      const hold = await holder.getLock(name + suffix).lock();
      const waiter = client.getLock(name + suffix).withLock(() => 'in');
      await until(() => warnings.length).then(() => sleep(100));
      await hold.unlock();
      expect(await promptly(waiter)).toBe('in');
    }
    expect(warnings).toEqual(['PUBSUB_DENIED']);
  });
});

describe.concurrent('neighbours', () => {
  test('a bad key fails alone in its batch, at acquisition and at renewal', async ({
    connect,
    redis,
    name,
  }) => {
    const client = connect({ watchdogTimeout: LEASE });
    await redis.set(`${name}-3`, 'precious');
    const results = await times(8, (index) =>
      client
        .getLock(`${name}-${index}`)
        .lock()
        .catch((error) => error),
    );
    expect(results.splice(3, 1)[0]).toBeInstanceOf(KeyConflictError);

    await redis.set(`${name}-0`, 'precious');
    expect(await aborted(results.shift().signal)).toBeInstanceOf(LockLostError);
    await sleep(LEASE);
    await Promise.all(results.map((hold) => hold.unlock()));
    expect([await redis.get(`${name}-0`), await redis.pttl(`${name}-0`)]).toEqual(['precious', -1]);
  });

  test('other kinds of object with the same name cannot disturb a lock', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const hold = await client.getLock(name).lock();
    const [before, other] = [await redis.hgetall(name), connect()];
    const readWrite = other.getReadWriteLock(name);
    for (const lock of [readWrite.readLock(), readWrite.writeLock()]) {
      expect(await lock.tryLock().catch((error) => error)).toSatisfy(
        (result) => result === null || result instanceof KeyConflictError,
      );
    }
    await expect(other.getSemaphore(name, { permits: 1 }).tryAcquire()).rejects.toThrow(KeyConflictError);
    await expect(other.getSemaphore(name).delete()).rejects.toThrow(KeyConflictError);
    await expect(other.getCountDownLatch(name).countDown()).rejects.toThrow(KeyConflictError);
    expect(await redis.hgetall(name)).toEqual(before);
    await hold.unlock();
  });

  test('a copy of a re-entry that lands late does not raise the count', async ({
    connect,
    proxy,
    redis,
    name,
  }) => {
    const lock = connect({ redis: proxy.url }).getLock(name);
    await lock.withLock(() => lock.withLock(() => {}));
    await lock.lock();
    const copy = proxy.holdRequest(name, { disconnect: true });
    await lock.withLock(() => {});
    await copy.deliver();
    await lock.unlock();
    expect(await redis.exists(name)).toBe(0);
  });

  test('local waiters stop passing a lock along once Redis has gone', async ({
    connect,
    client,
    proxy,
    name,
  }) => {
    const [lock, section] = [
      connect({ redis: proxy.url, watchdogTimeout: LEASE }).getLock(name),
      criticalSection(),
    ];
    const stop = new AbortController();
    const visit = ({ signal }) => signal.aborted || section.visit(1);
    const flows = times(4, async () => {
      while (!stop.signal.aborted) await lock.withLock({ signal: stop.signal }, visit).catch(() => {});
    });
    await until(() => section.visits > 20);
    proxy.blackHole();
    await client.getLock(name).withLock(() => section.visit(200));
    stop.abort();
    proxy.heal();
    await flows;
    expect(section.peak).toBe(1);
  });
});

describe('churn', () => {
  test('leaves no key, renewal or false loss, with renewals racing releases', async ({
    own,
    start,
    name,
  }) => {
    const proxy = await start.proxy(own.server.port);
    let chunk = 0;
    const jitter = () => (chunk++ * 7) % 3;
    proxy.delay({ requests: jitter, replies: jitter });
    const clients = [0, 1].map(() => start.client({ redis: proxy.url, watchdogTimeout: LEASE }));
    const [losses, sections] = [[] as unknown[], Array.from({ length: 16 }, criticalSection)];
    for (const client of clients) client.on('lost', (event) => losses.push(event));

    await times(64, async (flow) => {
      for (let round = 0; round < 32; round++) {
        const slot = (flow + round) % sections.length;
        const lock = clients[(flow >> 4) % 2].getLock(`${name}-${slot}`);
        const signal = round % 4 === 3 ? AbortSignal.timeout(flow % 8) : undefined;
        const visit = () => sections[slot].visit(1);
        await lock
          .withLock({ signal }, round % 3 ? visit : () => lock.withLock(visit))
          .catch((error) => expect(error).toBe(signal?.reason));
      }
    });
    await eventually(async () => expect(await own.redis.keys(`${name}-*`)).toEqual([]));
    await sleep(100);
    const requests = proxy.record();
    await sleep(LEASE);
    expect(requests.join()).not.toMatch(/eval/i);
    expect(losses).toEqual([]);
    expect(sections.map((section) => section.peak)).toEqual(sections.map(() => 1));
  });

  test('of waiters on 2,000 names leaves no subscription and opens no connection', async ({
    own,
    start,
    name,
  }) => {
    const proxy = await start.proxy(own.server.port);
    const [holder, client] = [own.connect(), start.client({ redis: proxy.url })];
    const holds = await times(2000, (index) => holder.getLock(`${name}-${index}`).lock());
    const failedSubscription = proxy.dropReply(/subscribe/i);
    for (let first = 0; first < holds.length; first += 500) {
      await times(500, async (index) => {
        const limit = index % 2 ? { waitTime: 150 } : { waitTime: '1m', signal: AbortSignal.timeout(150) };
        const call = client.getLock(`${name}-${first + index}`).tryLock(limit);
        expect(await call.catch(() => null)).toBeNull();
      });
    }
    await failedSubscription;
    await eventually(async () => expect(await channelsOf(own.redis)).toEqual([]));
    expect(proxy.connections).toBeLessThanOrEqual(3);

    const waiter = client.getLock(`${name}-0`).lock();
    await someoneWaits(own.redis);
    await holds[0].unlock();
    await (await promptly(waiter)).unlock();
  });

  test('a thousand idle waiters cost next to nothing, and all get their turn', async ({
    connect,
    client,
    proxy,
    redis,
    name,
  }) => {
    const hold = await client.getLock(name).lock();
    const lock = connect({ redis: proxy.url }).getLock(name);
    await lock.isLocked();
    const requests = proxy.record();
    const order: number[] = [];
    const waiters = times(1000, (index) => lock.withLock(() => order.push(index)));
    await someoneWaits(redis);
    await sleep(1000);
    expect(requests.join().match(/^eval(sha)?\r$/gim)!.length).toBeLessThanOrEqual(5);
    await hold.unlock();
    await waiters;
    expect(order).toEqual([...Array(1000).keys()]);
  });
});
