import { execFileSync } from 'node:child_process';
import { KeyConflictError, LockLostError, LockTimeoutError, RedisUnavailableError } from 'latchwork';
import { describe, expect } from 'vitest';
import {
  LEASE,
  enter,
  expectBadInput,
  expectLoss,
  permanentKeys,
  promptly,
  startWait,
  startWorker,
  subscribed,
  withResends,
} from '../support/primitives.js';
import { sleep, staysPending, test, times, until } from '../support/index.js';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const TICK = Math.floor(Date.now() / 1000) * 1000;
const SKIPPED = { ran: false };
const runs = async (client, name, schedule) => (await client.runOnce(name, schedule, () => {})).ran;
const SCHEDULES = [{ tick: TICK }, { within: '1m' }];

describe.concurrent('runOnce', () => {
  test.for(SCHEDULES)(
    'with %o, runs once however late the processes fire and whatever their clocks say',
    async (schedule, { start, server, redis, name }) => {
      const workers = await times(3, (index) =>
        startWorker(start, server.url, { clockSkew: (index - 1) * HOUR }),
      );
      const log = `${name}:log`;
      const outcomes = await times(3, async (label) => {
        await sleep([0, 200, 800][label]);
        return workers[label].run('visit', { kind: 'once', name, schedule, log, label });
      });
      expect(outcomes.filter(({ ran }) => ran)).toEqual([{ ran: true, value: 1 }]);
      expect(await redis.llen(log)).toBe(1);
    },
  );

  test('after a crash the tick is not repeated, and a later one runs', async ({
    client,
    start,
    server,
    name,
  }) => {
    const worker = await startWorker(start, server.url, { watchdogTimeout: LEASE });
    await worker.run('hold', { kind: 'once', name, schedule: { tick: TICK } });
    await worker.kill();
    await sleep(LEASE + 100);
    expect(await runs(client, name, { tick: TICK })).toBe(false);
    expect(await runs(client, name, { tick: TICK + 1000 })).toBe(true);
  });

  test.for(SCHEDULES)(
    'with %o, one of many simultaneous calls runs',
    async (schedule, { client, connect, name }) => {
      const clients = [client, connect(), connect()];
      const outcomes = await times(30, (index) => clients[index % 3].runOnce(name, schedule, () => 'done'));
      expect(outcomes.filter(({ ran }) => ran)).toStrictEqual([{ ran: true, value: 'done' }]);
      expect(outcomes.filter(({ ran }) => !ran)).toStrictEqual(Array(29).fill(SKIPPED));
    },
  );

  test('each tick runs once, as a Date or a number, and an older one never', async ({ client, name }) => {
    const outcomes: boolean[] = [];
    for (const tick of [TICK, new Date(TICK), TICK + 1000, TICK, new Date(TICK + 5000), TICK + 4000]) {
      outcomes.push(await runs(client, name, { tick }));
    }
    expect(outcomes).toEqual([true, false, true, false, true, false]);
    expect(await runs(client, `${name}:other`, { tick: TICK })).toBe(true);
  });

  test('a tick is remembered for seven days, and one older than that is skipped', async ({
    client,
    redis,
    name,
  }) => {
    expect(await runs(client, name, { tick: TICK - 8 * DAY })).toBe(false);
    expect(await runs(client, name, { tick: TICK - 6 * DAY })).toBe(true);
    expect(await runs(client, name, { tick: TICK })).toBe(true);
    const ttls = await Promise.all((await redis.keys(`*${name}*`)).map((key) => redis.pttl(key)));
    expect(Math.max(...ttls) / DAY).toBeCloseTo(7, 1);
    expect(await permanentKeys(redis, name)).toEqual([]);
  });

  test('`within` counts from the start of a run, and a skipped call does not prolong it', async ({
    client,
    name,
  }) => {
    const before = performance.now();
    expect(await runs(client, name, { within: 600 })).toBe(true);
    await until(() => runs(client, name, { within: 600 }));
    expect(performance.now() - before).toBeGreaterThan(590);

    await client.runOnce(`${name}:slow`, { within: 300 }, () => sleep(350));
    expect(await runs(client, `${name}:slow`, { within: 300 })).toBe(true);
  });

  test(
    'a job that outlasts its period and its lease is never overlapped',
    { concurrent: false },
    async ({ client, connect, name }) => {
      const runner = connect({ watchdogTimeout: LEASE });
      const job = enter((fn) => runner.runOnce(name, { tick: TICK }, fn));
      await job.inside;
      for (let period = 1; period <= 4; period++) {
        await sleep(LEASE / 2);
        for (const each of [client, runner])
          expect(await runs(each, name, { tick: TICK + period * 1000 })).toBe(false);
        expect(await runs(client, name, { within: 10 })).toBe(false);
      }
      expect(await job.leave()).toEqual({ ran: true });
      expect(await runs(client, name, { tick: TICK + 5000 })).toBe(true);
    },
  );

  test('a job does not re-enter itself', async ({ client, name }) => {
    const nested = await client.runOnce(name, { tick: TICK }, () =>
      client.runOnce(name, { tick: TICK + 1000 }, () => {}),
    );
    expect(nested).toEqual({ ran: true, value: SKIPPED });
  });

  test.for(SCHEDULES)(
    'with %o, a run that fails passes its error on and still counts',
    async (schedule, { client, name }) => {
      const failure = new Error('mine');
      const job = () => {
        throw failure;
      };
      await expect(client.runOnce(name, schedule, job)).rejects.toBe(failure);
      expect(await runs(client, name, schedule)).toBe(false);
    },
  );

  test('a job that loses its lock is told', async ({ connect, proxy, name }) => {
    const client = connect({ redis: proxy.url, watchdogTimeout: LEASE });
    const run = client.runOnce(name, { tick: TICK }, async ({ signal }) => {
      proxy.blackHole();
      await expectLoss(signal);
      proxy.heal();
    });
    await expect(run).rejects.toThrow(LockLostError);
  });

  test('an outage is an error, not a skip', async ({ connect, proxy, name }) => {
    proxy.cut();
    const client = connect({ redis: proxy.url, outageTimeout: 300 });
    await expect(runs(client, name, { tick: TICK })).rejects.toThrow(RedisUnavailableError);
  });

  test.for(SCHEDULES)(
    'with %o, a resent claim is not taken for an earlier run',
    async (schedule, { connect, proxy }) => {
      const client = connect({ redis: proxy.url });
      await withResends(proxy, async (name, resend) => {
        expect(await resend(() => runs(client, name, schedule))).toBe(true);
        expect(await resend(() => runs(client, name, schedule))).toBe(false);
      });
    },
  );

  test('reports a run as events, and leaves other data alone', async ({ client, redis, name }) => {
    const events: string[] = [];
    for (const event of ['acquired', 'released'] as const)
      client.on(event, ({ kind }) => events.push(`${event} ${kind}`));
    await runs(client, name, { tick: TICK });
    await until(() => events.length === 2);
    expect(events).toEqual(['acquired once', 'released once']);

    await redis.set(name, 'data');
    await expect(runs(client, name, { tick: TICK + 1000 })).rejects.toThrow(KeyConflictError);
    expect(await redis.get(name)).toBe('data');
  });

  test('refuses bad input before it writes', async ({ client, redis, name }) => {
    const schedules = [
      ...[undefined, null, 1000, {}, { tick: TICK, within: 1000 }, { tick: TICK, every: 5 }],
      ...[
        { tick: TICK, waitTime: 1000 },
        { within: 1000, waitTime: -1 },
        { within: 1000, signal: 'no' },
      ],
      ...[NaN, Infinity, new Date(NaN), '2030-01-01', null].map((tick) => ({ tick })),
      ...[-1, NaN, Infinity, 'soon'].map((within) => ({ within })),
    ];
    for (const schedule of schedules) await expectBadInput(() => runs(client, name, schedule));
    await expectBadInput(() => client.runOnce(name, { tick: TICK }, undefined));
    await expectBadInput(() => runs(client, '', { tick: TICK }));
    expect(await redis.keys(`*${name}*`)).toEqual([]);
  });
});

describe.concurrent('a tick', () => {
  test.for([
    ['the present time', TICK + 7, /not a whole second/],
    ['a Date with milliseconds', new Date(TICK + 7), /not a whole second/],
    ['seconds', TICK / 1000, /in seconds/],
    ['seconds that end in 000', 1_800_000_000, /in seconds/],
    ['a Date made from seconds', new Date(TICK / 1000), /in seconds/],
    ['15 minutes ahead', TICK + HOUR / 4, /ahead of Redis's clock/],
    ['microseconds', TICK * 1000, /ahead of Redis's clock/],
  ])('is refused, with what to pass: %s', async ([, tick, reason], { client, redis, name }) => {
    const error = await runs(client, name, { tick }).catch((error) => error);
    expect(error).toBeInstanceOf(RangeError);
    expect(error.message).toMatch(reason);
    expect(error.message).toMatch(/Pass the scheduled time/);
    expect(await redis.keys(`*${name}*`)).toEqual([]);
  });

  test("may be ahead by Redis's clock for 10 minutes, whatever the pod's clock says", async ({
    start,
    server,
    name,
  }) => {
    const worker = await startWorker(start, server.url, { clockSkew: -2 * DAY });
    const visit = { kind: 'once', name, schedule: { tick: TICK + 590_000 }, log: `${name}:log`, label: 0 };
    expect(await worker.run('visit', visit)).toMatchObject({ ran: true });
  });
});

describe.concurrent('a skip rests on a start that counts', () => {
  /** Leaves a start written in Redis, with its starter still waiting for the answer. */
  async function unansweredStart({ connect, proxy, redis, name }, schedule) {
    const starter = connect({ redis: proxy.url });
    let requests = 0;
    const held = proxy.holdRequest((request) => request.includes(name) && ++requests === 2);
    const call = startWait(({ signal }) => starter.runOnce(name, { ...schedule, signal }, () => sleep(50)));
    await held.caught;
    proxy.delay({ replies: 700 });
    await held.deliver();
    await until(() => redis.exists(name));
    return call;
  }

  test.for(SCHEDULES)(
    'with %o, a start that is undone leaves the run to another',
    async (schedule, { client, connect, proxy, redis, name }) => {
      const first = await unansweredStart({ connect, proxy, redis, name }, schedule);
      const second = runs(client, name, schedule);
      expect(await staysPending(second, 50)).toBe(true);
      await first.cancel();
      expect(await second).toBe(true);
    },
  );

  test('a start that is answered late makes the others skip then', async ({
    client,
    connect,
    proxy,
    redis,
    name,
  }) => {
    const first = await unansweredStart({ connect, proxy, redis, name }, { tick: TICK });
    expect(await runs(client, name, { tick: TICK })).toBe(false);
    expect(await first.result).toEqual({ ran: true });
  });

  test('a caller that is cut off as it asks has recorded nothing', async ({
    client,
    connect,
    proxy,
    name,
  }) => {
    const dropped = proxy.dropReply(name).then(() => proxy.cut());
    const cutOff = runs(connect({ redis: proxy.url, outageTimeout: 1000 }), name, { tick: TICK });
    await dropped;
    await expect(cutOff).rejects.toThrow(RedisUnavailableError);
    expect(await runs(client, name, { tick: TICK })).toBe(true);
  });

  test(
    'a job that blocks its event loop keeps nobody waiting',
    { concurrent: false },
    async ({ client, server, name }) => {
      const look = `const [, url, key] = process.argv, redis = new (require('ioredis'))(url);
      redis.hvals(key).then((values) => (console.log(values.join()), redis.disconnect()))`;
      const { value } = await client.runOnce(name, { tick: TICK }, () =>
        execFileSync(process.execPath, ['--eval', look, server.url, name], { encoding: 'utf8' }),
      );
      expect(value).toBe('1\n');
    },
  );

  test('a pause of writes at tick time loses no tick', async ({ start, name }) => {
    const { url } = await start.server();
    await start.raw(url).client('PAUSE', 1500, 'WRITE');
    const outcomes = await times(4, () => runs(start.client({ redis: url }), name, { tick: TICK }));
    expect(outcomes.sort()).toEqual([false, false, false, true]);
  });
});

describe.concurrent('runOnce with waitTime', () => {
  const WAITING = { within: '1m', waitTime: '20s' };
  const fail = () => Promise.reject(new Error('failed'));

  test('skips once the run that is going has succeeded', async ({ client, connect, redis, name }) => {
    const first = enter((fn) => connect().runOnce(name, { within: '1m' }, fn));
    await first.inside;
    const second = runs(client, name, WAITING);
    await subscribed(redis, name);
    for (const waitTime of [0, 50]) {
      await expect(runs(client, name, { ...WAITING, waitTime })).rejects.toThrow(LockTimeoutError);
    }
    await first.leave();
    expect(await promptly(second)).toBe(false);
    expect(await runs(client, name, { ...WAITING, waitTime: 0 })).toBe(false);
  });

  test('callers run in turn until one succeeds', async ({ connect, name }) => {
    let attempts = 0;
    const job = () => sleep(20).then(() => (++attempts < 3 ? fail() : 'done'));
    const outcomes = await times(5, () =>
      connect()
        .runOnce(name, WAITING, job)
        .then(
          ({ ran }) => ran,
          () => 'failed',
        ),
    );
    expect(outcomes.sort()).toEqual(['failed', 'failed', false, false, true]);
  });

  test('a failure does not count, whoever ran it and whatever was undone since', async ({ client, name }) => {
    await expect(client.runOnce(name, { within: '1m' }, fail)).rejects.toThrow('failed');
    await expect(client.runOnce(name, WAITING, fail)).rejects.toThrow('failed');
    expect(await runs(client, name, { within: '1m' })).toBe(false);
    expect(await runs(client, name, WAITING)).toBe(true);
    expect(await runs(client, name, WAITING)).toBe(false);
  });
});
