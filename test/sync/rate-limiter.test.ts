import { ClientClosedError, KeyConflictError, LockTimeoutError, RedisUnavailableError } from 'latchwork';
import { describe, expect } from 'vitest';
import { costOf } from '../support/commands.js';
import { sleep, staysPending, test, times, until } from '../support/index.js';
import { checkModel, pick } from '../support/model.js';
import {
  expectBadInput,
  permanentKeys,
  promptly,
  startWait,
  subscribed,
  withResends,
} from '../support/primitives.js';

const HOURLY = (rate) => ({ rate, per: '1h' });
const HOUR = 3_600_000;
const logOf = (name) => `{${name}}:permits`;

/** Logs grants as Java does, one member for each. `entries` are their times and sizes. */
async function plantLog(redis, name, rate, per, entries) {
  await redis.hset(name, { rate, interval: per, keepAliveTime: 0, type: 0 });
  await redis.set(`{${name}}:value`, rate - entries.reduce((sum, [, size]) => sum + size, 0));
  const members = entries.flatMap(([time, size], index) => {
    const member = Buffer.from(`\x10${String(index).padStart(16, '0')}....`);
    member.writeUInt32LE(size, 17);
    return [time, member];
  });
  await redis.zadd(logOf(name), ...members);
}

describe.concurrent('RateLimiter', () => {
  test('consume tells what remains, and when to come back', async ({ client, name }) => {
    const limiter = client.getRateLimiter(name, { rate: 3, per: 600 });
    const answers = await Promise.all([2, 2, 1, 0].map((permits) => limiter.consume(permits)));
    expect(answers).toEqual([
      { allowed: true, remaining: 1, retryAfter: 0 },
      { allowed: false, remaining: 1, retryAfter: expect.toSatisfy((time) => time >= 600 && time <= 601) },
      { allowed: true, remaining: 0, retryAfter: 0 },
      { allowed: true, remaining: 0, retryAfter: 0 },
    ]);
    await sleep(answers[1].retryAfter + 1);
    expect(await limiter.consume(2)).toEqual({ allowed: true, remaining: 1, retryAfter: 0 });
  });

  test('retryAfter is when enough has returned, not just the oldest grant', async ({
    client,
    redis,
    name,
  }) => {
    const minutesAgo = (minutes) => Date.now() - minutes * 60_000;
    const entries = Array.from({ length: 50 }, (_, index) => [minutesAgo(55 - index), 2]);
    await plantLog(redis, name, 100, HOUR, [[minutesAgo(61), 3], ...entries.slice(0, 48)]);
    const answers = await Promise.all(
      [5, 7, 44, 100].map((size) => client.getRateLimiter(name).consume(size)),
    );
    expect(answers.map(({ retryAfter }) => Math.round(retryAfter / 60_000))).toEqual([5, 6, 24, 52]);
  });

  test('no window has more than the rate, among clients that wait and try', async ({ connect, name }) => {
    const [rate, per] = [20, 300];
    const grants = [];
    const end = performance.now() + 5 * per;
    await times(4, (index) => {
      const limiter = connect().getRateLimiter(name, { rate, per });
      return times(4, async (flow) => {
        while (performance.now() < end) {
          const [from, size] = [performance.now(), 1 + ((index + flow) % 3)];
          if (await limiter.tryAcquire(size, { waitTime: flow < 2 ? 0 : 100 })) {
            grants.push({ from, to: performance.now(), size });
          } else await sleep(3);
        }
      });
    });
    const sums = grants.map(({ from }) =>
      grants.reduce((sum, each) => sum + (each.from >= from && each.to < from + per ? each.size : 0), 0),
    );
    expect(Math.max(...sums)).toBeLessThanOrEqual(rate);
    expect(grants.reduce((sum, { size }) => sum + size, 0)).toBeGreaterThan(2 * rate);
  });

  test("a client's waiters are served in order, whatever their size", async ({ client, name }) => {
    const limiter = client.getRateLimiter(name, { rate: 4, per: 150 });
    const order = [];
    await Promise.all([3, 4, 1, 1, 4, 1].map((size, at) => limiter.acquire(size).then(() => order.push(at))));
    expect(order).toEqual([0, 1, 2, 3, 4, 5]);
  });

  test('a thousand waiters do not poll, and a higher rate wakes them', async ({ start }) => {
    const { url } = await start.server();
    const redis = start.raw(url);
    const limiter = start.client({ redis: url }).getRateLimiter('x', HOURLY(1));
    await limiter.acquire();
    const waiting = times(1000, () => limiter.acquire());
    await subscribed(redis, 'x');
    expect((await costOf(redis, () => sleep(1000))).scripts).toBeLessThanOrEqual(2);
    await start.client({ redis: url }).getRateLimiter('x').setRate(1001, '1h');
    await promptly(waiting);
    expect(await limiter.availablePermits()).toBe(0);
  });

  test('small requests of other clients do not starve a large one', async ({ client, connect, name }) => {
    const options = { rate: 10, per: 300 };
    const other = connect().getRateLimiter(name, options);
    let [isDone, taken] = [false, 0];
    const stream = times(2, async (index) => {
      while (!isDone) await sleep(25, (taken += Number(await other.tryAcquire(1, { waitTime: index * 50 }))));
    });
    await until(() => taken > 10);
    await client
      .getRateLimiter(name, options)
      .acquire(10, { waitTime: '5s' })
      .finally(() => (isDone = true));
    await stream;
  });

  test('what is saved up for a waiter is free again when it gives up', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const limiter = client.getRateLimiter(name, HOURLY(5));
    await limiter.acquire();
    const large = startWait((options) => limiter.acquire(5, options));
    await subscribed(redis, name);
    const other = connect().getRateLimiter(name);
    expect(await other.consume()).toMatchObject({ allowed: false, remaining: 0 });
    const small = other.acquire();
    expect(await staysPending(small)).toBe(true);
    await large.cancel();
    await promptly(small);
    expect(await other.availablePermits()).toBe(3);
  });

  test("a dead waiter's claim lapses", async ({ client, redis, name }) => {
    const limiter = client.getRateLimiter(name, HOURLY(5));
    await limiter.availablePermits();
    const deadline = Date.now() + 400;
    await redis.hset(name, 'latchwork_claim', `1 5 1 ${deadline}`);
    await promptly(limiter.acquire());
    expect(Date.now()).toBeGreaterThanOrEqual(deadline);
  });

  test('a waiter that times out or is cancelled takes nothing, and lets the next go', async ({
    client,
    name,
  }) => {
    const limiter = client.getRateLimiter(name, HOURLY(4));
    await limiter.acquire();
    const large = expect(limiter.acquire(4, { waitTime: 100 })).rejects.toThrow(LockTimeoutError);
    await promptly(Promise.all([large, limiter.acquire()]));
    const controller = new AbortController();
    const tries = [limiter.tryAcquire(2, { signal: controller.signal }), limiter.tryAcquire(1)];
    controller.abort();
    expect(await Promise.allSettled(tries)).toMatchObject([{ status: 'rejected' }, { value: true }]);
    expect(await limiter.availablePermits()).toBe(1);
  });

  test('a request above the rate fails alone', async ({ client, name }) => {
    const limiter = client.getRateLimiter(name, { rate: 2, per: 200 });
    const calls = [limiter.acquire(3), limiter.acquire(2), limiter.acquire(1), limiter.acquire(3)];
    expect(await promptly(Promise.allSettled([...calls, limiter.consume(3)]))).toMatchObject([
      { reason: expect.any(RangeError) },
      { status: 'fulfilled' },
      { status: 'fulfilled' },
      { reason: expect.any(RangeError) },
      { reason: { message: expect.stringContaining('which is 2, not 3') } },
    ]);
  });

  test('bad input is refused before anything is written', async ({ client, redis, name }) => {
    const bad = [null, 5, {}, { rate: 1 }, { per: '1s' }, { ...HOURLY(1), burst: 2 }];
    bad.push(...[0, -1, 1.5, '1', NaN, 2 ** 31].map(HOURLY));
    bad.push(...[0, -1, '10', Infinity, 'soon'].map((per) => ({ rate: 1, per })));
    for (const options of bad) await expectBadInput(() => client.getRateLimiter(name, options));
    const limiter = client.getRateLimiter(name, HOURLY(5));
    for (const method of ['acquire', 'tryAcquire', 'consume']) {
      for (const permits of [-1, 0.5, '1', null, { waitTime: 1 }]) {
        await expectBadInput(() => limiter[method](permits));
      }
    }
    await expectBadInput(() => limiter.acquire(1, { leaseTime: 100 }));
    await expectBadInput(() => limiter.setRate(0, '1s'));
    await expectBadInput(() => limiter.trySetRate(1));
    await expect(client.getRateLimiter(name).acquire()).rejects.toThrow(/has no rate/);
    expect(await redis.keys(`*${name}*`)).toEqual([]);
  });

  test('each client applies its options once, and a change keeps the log', async ({
    client,
    connect,
    name,
  }) => {
    const old = () => client.getRateLimiter(name, HOURLY(5));
    await old().acquire(4);
    expect(await connect().getRateLimiter(name, HOURLY(8)).consume()).toMatchObject({ remaining: 3 });
    expect(await old().consume()).toMatchObject({ remaining: 2 });
    expect(await client.getRateLimiter(name, HOURLY(2)).consume()).toMatchObject({ allowed: false });
    await old().setRate(7, '1h');
    expect(await old().availablePermits()).toBe(1);
  });

  test('after a change to a shorter window, permits return within it', async ({ client, name }) => {
    const limiter = client.getRateLimiter(name, { rate: 1, per: '1y' });
    await limiter.acquire();
    await limiter.setRate(1, 100);
    await promptly(limiter.acquire());
  });

  test('it expires if it was made from options, and not if it was set', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const limiter = client.getRateLimiter(name, { rate: 5, per: '1m' });
    await limiter.acquire();
    await limiter.acquire();
    for (const key of [name, logOf(name), `{${name}}:value`]) {
      expect(await redis.pttl(key)).toSatisfy((ttl) => ttl > 60_060 && ttl < 71_000);
    }
    expect(await permanentKeys(redis, name)).toEqual([]);
    await limiter.setRate(6, '1m');
    await connect().getRateLimiter(name, HOURLY(7)).acquire();
    expect(await permanentKeys(redis, name)).toHaveLength(3);
    expect(await limiter.delete()).toBe(true);
    expect(await permanentKeys(redis, name)).toEqual([]);
    expect(await limiter.availablePermits()).toBe(5);
  });

  test('it mends the eviction of its count or its log', async ({ client, redis, name }) => {
    const limiter = client.getRateLimiter(name, HOURLY(5));
    await limiter.acquire(4);
    for (const key of [`{${name}}:value`, name]) {
      await redis.del(key);
      expect(await limiter.availablePermits()).toBe(1);
    }
    await redis.del(logOf(name));
    expect(await limiter.consume(5)).toMatchObject({ allowed: true });
    expect(await permanentKeys(redis, name)).toEqual([]);
  });

  test.for(['value', 'permits'])(
    'it leaves other data at its %s key alone',
    async (side, { client, redis, name }) => {
      await redis.set(`{${name}}:${side}`, 'text');
      await expect(client.getRateLimiter(name, HOURLY(1)).acquire()).rejects.toThrow(KeyConflictError);
      expect(await redis.keys(`*${name}*`)).toHaveLength(1);
      expect(await redis.get(`{${name}}:${side}`)).toBe('text');
    },
  );

  test('a resent request is charged once', async ({ client, connect, proxy }) => {
    const flaky = connect({ redis: proxy.url });
    await withResends(proxy, async (name, resend) => {
      const limiter = flaky.getRateLimiter(name, HOURLY(10));
      await resend(() => limiter.acquire(2));
      const answers = await resend(() => Promise.all([3, 6, 1].map((size) => limiter.consume(size))));
      expect(answers).toMatchObject([{ remaining: 5 }, { allowed: false }, { remaining: 4 }]);
      expect(await client.getRateLimiter(name).availablePermits()).toBe(4);
      expect(await resend(() => limiter.delete())).toBe(true);
      expect(await resend(() => limiter.trySetRate(1, '1s'))).toBe(true);
    });
  });

  test('an outage fails every caller, and a close the waiters', async ({ client, start, name }) => {
    const server = await start.server();
    await server.stop();
    const cutOff = start.client({ redis: server.url, outageTimeout: 200 }).getRateLimiter(name, HOURLY(1));
    const failure = { reason: expect.any(RedisUnavailableError) };
    const calls = [cutOff.consume(), cutOff.consume(), cutOff.acquire(), cutOff.acquire()];
    expect(await Promise.allSettled(calls)).toMatchObject(calls.map(() => failure));

    const limiter = client.getRateLimiter(name, HOURLY(1));
    await limiter.acquire();
    await Promise.all([expect(limiter.acquire()).rejects.toThrow(ClientClosedError), client.close()]);
    await expect(limiter.consume()).rejects.toThrow(ClientClosedError);
  });

  test('it emits a grant and a refusal', async ({ client, name }) => {
    const events = [];
    for (const event of ['acquired', 'timeout']) client.on(event, ({ kind }) => events.push([event, kind]));
    await times(2, () => client.getRateLimiter(name, HOURLY(1)).consume());
    expect(events).toEqual([
      ['acquired', 'limiter'],
      ['timeout', 'limiter'],
    ]);
  });

  test('callers share requests and buckets, and a long log is pruned in steps', async ({ start }) => {
    const { url } = await start.server();
    const [redis, client] = [start.raw(url), start.client({ redis: url })];
    const limiter = client.getRateLimiter('x', { rate: 1_000_000, per: '1d' });
    const burst = await costOf(redis, () => times(5000, () => limiter.consume()));
    expect(burst.commands).toBeLessThan(100);
    for (let call = 0; call < 20; call++) await limiter.acquire(40_000);
    expect(await redis.zcard(logOf('x'))).toBeLessThanOrEqual(2);
    expect(await limiter.availablePermits()).toBe(195_000);

    const users = Array.from({ length: 50 }, (_, user) => client.getRateLimiter(`user:${user}`, HOURLY(9)));
    for (let round = 0; round < 4; round++) await Promise.all(users.map((user) => user.consume()));
    expect(await redis.keys('latchwork_receipt:{user:*')).toHaveLength(users.length);

    await plantLog(redis, 'y', 10_000, 1000, Array(10_000).fill([1, 1]));
    const pruning = await costOf(redis, async () => {
      expect(await client.getRateLimiter('y').consume()).toMatchObject({ remaining: 9999 });
    });
    expect(pruning.scripts).toBeGreaterThanOrEqual(5);
  });

  test('it follows its model', async ({ connect, redis }) => {
    const clients = [connect(), connect()];
    const weights = { trySet: 2, set: 1, consume: 5, burst: 3, age: 3, delete: 1 };
    await checkModel(weights, (name) => {
      const on = (client) => pick(clients, client).getRateLimiter(name);
      let rate = 0;
      let log: { age: number; size: number }[] = [];
      const free = () => Math.max(rate - log.reduce((sum, { size }) => sum + size, 0), 0);

      function predict(size) {
        if (size > rate) return { reason: expect.any(RangeError) };
        const allowed = size <= free();
        if (allowed) log.push({ age: 0, size });
        return { value: { allowed, remaining: free() } };
      }
      async function consume(client, sizes) {
        const outcomes = await Promise.allSettled(sizes.map((size) => on(client).consume(size)));
        expect(outcomes).toMatchObject(sizes.map(predict));
      }

      const steps = {
        async trySet(client, choice) {
          expect(await on(client).trySetRate(1 + (choice % 9), HOUR)).toBe(rate === 0);
          rate ||= 1 + (choice % 9);
        },
        set: (client, choice) => on(client).setRate((rate = 1 + (choice % 9)), HOUR),
        consume: (client, choice) => consume(client, [1 + (choice % 4)]),
        burst: (client, choice) => consume(client, [1 + (choice % 5), 1 + (choice % 3), 1]),
        /** Moves the log back in time. */
        async age(_, choice) {
          const time = (1 + (choice % 2)) * 0.4 * HOUR;
          for (const member of await redis.zrangeBuffer(logOf(name), 0, -1)) {
            await redis.zincrby(logOf(name), -time, member);
          }
          log = log.filter((grant) => (grant.age += time) < HOUR);
        },
        async delete(client) {
          expect(await on(client).delete()).toBe(rate > 0);
          [rate, log] = [0, []];
        },
      };
      return { steps, check: async () => expect(await on(0).availablePermits()).toBe(free()) };
    });
  });
});
