import { KeyConflictError, LockLostError, RedisUnavailableError } from 'latchwork';
import { describe, expect } from 'vitest';
import {
  LEASE,
  enter,
  expectBadInput,
  expectLoss,
  permanentKeys,
  startWorker,
  withResends,
} from '../support/primitives.js';
import { sleep, test, times, until } from '../support/index.js';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const TICK = Date.now();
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
    for (const tick of [TICK, new Date(TICK), TICK + 1, TICK, new Date(TICK + 5000), TICK + 4000]) {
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

  test('a job that outlasts its period and its lease is never overlapped', async ({
    client,
    connect,
    name,
  }) => {
    const runner = connect({ watchdogTimeout: LEASE });
    const job = enter((fn) => runner.runOnce(name, { tick: TICK }, fn));
    await job.inside;
    for (let period = 1; period <= 4; period++) {
      await sleep(LEASE / 2);
      for (const each of [client, runner])
        expect(await runs(each, name, { tick: TICK + period })).toBe(false);
      expect(await runs(client, name, { within: 10 })).toBe(false);
    }
    expect(await job.leave()).toEqual({ ran: true });
    expect(await runs(client, name, { tick: TICK + 5 })).toBe(true);
  });

  test('a job does not re-enter itself', async ({ client, name }) => {
    const nested = await client.runOnce(name, { tick: TICK }, () =>
      client.runOnce(name, { tick: TICK + 1 }, () => {}),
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
    await expect(runs(client, name, { tick: TICK + 1 })).rejects.toThrow(KeyConflictError);
    expect(await redis.get(name)).toBe('data');
  });

  test('refuses bad input before it writes', async ({ client, redis, name }) => {
    const schedules = [
      ...[undefined, null, 1000, {}, { tick: TICK, within: 1000 }, { tick: TICK, every: 5 }],
      ...[NaN, Infinity, new Date(NaN), '2030-01-01', null].map((tick) => ({ tick })),
      ...[-1, NaN, Infinity, 'soon'].map((within) => ({ within })),
    ];
    for (const schedule of schedules) await expectBadInput(() => runs(client, name, schedule));
    await expectBadInput(() => client.runOnce(name, { tick: TICK }, undefined));
    await expectBadInput(() => runs(client, '', { tick: TICK }));
    expect(await redis.keys(`*${name}*`)).toEqual([]);
  });
});
