import { AsyncLocalStorage } from 'node:async_hooks';
import {
  ClientClosedError,
  currentHold,
  FingerprintMismatchError,
  Idempotent,
  KeyConflictError,
  LockLostError,
  LockTimeoutError,
  RedisUnavailableError,
  UnstorableResultError,
} from 'latchwork';
import { describe, expect } from 'vitest';
import { aborted, deferred, sleep, staysPending, test, times, until } from '../support/index.js';
import {
  LEASE,
  enter,
  expectBadInput,
  permanentKeys,
  promptly,
  startWait,
  startWorker,
  subscribed,
  withResends,
} from '../support/primitives.js';

const never = () => expect.unreachable('the work ran again');
const errorOf = (promise) => promise.then(expect.unreachable, (error) => error);

/** Starts a flight whose work goes on until it is told how to end. */
async function startFlight(client, name, options = {}) {
  const [begun, work] = [deferred<AbortSignal>(), deferred<unknown>()];
  const result = client.singleFlight(name, options, ({ signal }) => (begun.resolve(signal), work.promise));
  result.catch(begun.reject);
  return { ...work, result, signal: await begun.promise };
}

describe.concurrent('singleFlight', () => {
  test('1,000 callers in four processes cause one run, whether it succeeds or fails', async ({
    start,
    server,
    redis,
    name,
  }) => {
    const workers = await times(4, () => startWorker(start, server.url));
    for (const fails of [false, true]) {
      const input = { name: `${name}:${fails}`, callers: 250, processes: 4, fails };
      const outcomes = (await times(4, (at) => workers[at].run('share', input))).flat();
      expect(await redis.get(`${input.name}:runs`)).toBe('1');
      expect(outcomes).toEqual(Array(1000).fill(fails ? 'RangeError ORIGIN down' : 'page'));
    }
  });

  test('a first call is two scripts, a kept value one, and all the waiters of a client share each request', async ({
    client,
    connect,
    proxy,
    redis,
    name,
  }) => {
    const watched = connect({ redis: proxy.url });
    await watched.singleFlight('warm', () => {});
    const requests = proxy.record();
    const count = (key) => requests.join('').split(`\r\n${key}\r\n`).length - 1;
    await watched.singleFlight(`${name}:a`, { keepFor: '1m' }, () => 1);
    expect(count(`${name}:a`)).toBe(2);
    expect(await times(200, () => watched.singleFlight(`${name}:a`, never))).toEqual(Array(200).fill(1));
    expect(count(`${name}:a`)).toBe(3);

    const flight = await startFlight(client, name);
    const waiters = times(200, () => watched.singleFlight(name, never));
    await subscribed(redis, name);
    flight.resolve('shared');
    expect(await promptly(waiters)).toEqual(Array(200).fill('shared'));
    // On arrival, once subscribed, and when woken.
    expect(count(name)).toBeLessThanOrEqual(3);
  });

  test('a value is kept for keepFor only, a failure never, and every key expires', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const failure = new Error('mine');
    await expect(client.singleFlight(name, { keepFor: '1m' }, () => Promise.reject(failure))).rejects.toBe(
      failure,
    );
    expect(await client.singleFlight(name, () => 1)).toBe(1);
    expect(await redis.keys(`latchwork_[fo]*${name}*`)).toEqual([]);
    const before = performance.now();
    expect(await times(2, () => client.singleFlight(name, { keepFor: 500 }, () => 2))).toEqual([2, 2]);
    expect(await permanentKeys(redis, name)).toEqual([]);
    const other = connect();
    await until(async () => (await other.singleFlight(name, () => 3)) === 3);
    expect(performance.now() - before).toBeGreaterThan(490);
  });

  test('the runner and the others get equal values, each a copy of its own', async ({
    client,
    connect,
    name,
  }) => {
    const cycle = { self: {} };
    cycle.self = cycle;
    const values = [
      ...[undefined, null, '', -0, NaN, 2n ** 80n, 'é\ud800\0\r\n', Buffer.alloc(0), cycle],
      { at: new Date(5), map: new Map([[1n, new Set([/a/g])]]), bytes: Buffer.from('abc'), gap: undefined },
      'x'.repeat(1_000_000),
    ];
    const other = connect();
    for (const [at, value] of values.entries()) {
      const call = (each) => each.singleFlight(`${name}:${at}`, { keepFor: '1m' }, () => value);
      const results = [...(await times(2, () => call(client))), await call(other)];
      for (const result of results) expect(result).toStrictEqual(value);
      if (value instanceof Object) expect(new Set([value, ...results]).size).toBe(4);
    }
  });

  test.for([
    [{ order: { total: new (class Money {})() } }, /instance of a class, at ".order.total"/],
    [{ run() {} }, /function/],
    ['é'.repeat(600_000), /takes 1200004 bytes/],
    [
      {
        get [Symbol.toStringTag]() {
          return 'Temporal.Instant';
        },
      },
      /not every Node version/,
    ],
  ] as const)(
    'a value that cannot be stored is an error for all, and is not made again (%#)',
    async ([value, reason], { client, connect, name }) => {
      const errors = await times(2, () => errorOf(client.singleFlight(name, { keepFor: '1m' }, () => value)));
      errors.push(await errorOf(connect().singleFlight(name, never)));
      for (const error of errors) {
        expect(error).toBeInstanceOf(UnstorableResultError);
        expect(error.message).toMatch(reason);
      }
    },
  );

  test.for([
    [
      Object.assign(new TypeError('bad'), { code: 42, secret: 1 }),
      { name: 'TypeError', message: 'bad', code: 42 },
    ],
    ['text', { name: 'Error', message: 'text' }],
    [undefined, { name: 'Error', message: 'undefined' }],
  ] as const)(
    'waiters get the name, message and code of what was thrown (%#)',
    async ([thrown, expected], { client, name }) => {
      const [own, shared] = await times(2, () =>
        errorOf(client.singleFlight(name, () => Promise.reject(thrown))),
      );
      expect(own).toBe(thrown);
      expect(shared).toBeInstanceOf(Error);
      expect({ ...shared, message: shared.message }).toEqual(expected);
    },
  );

  test('another fingerprint is refused while the first runs or is kept, but not after a failure', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const flight = await startFlight(client, name, { fingerprint: 'confidential', keepFor: '1m' });
    const expectRefusals = () =>
      times(4, (at) =>
        expect(
          (at < 2 ? client : connect()).singleFlight(name, { fingerprint: at % 2 ? 'b' : undefined }, never),
        ).rejects.toThrow(FingerprintMismatchError),
      );
    await expectRefusals();
    flight.resolve(1);
    await flight.result;
    await expectRefusals();
    expect(await client.singleFlight(name, { fingerprint: 'confidential' }, never)).toBe(1);
    expect(JSON.stringify(await redis.hgetall(`latchwork_flight:{${name}}`))).not.toContain('confidential');

    await errorOf(
      client.singleFlight(`${name}:2`, { fingerprint: 'a', keepFor: '1m' }, () =>
        Promise.reject(new Error()),
      ),
    );
    expect(await client.singleFlight(`${name}:2`, { fingerprint: 'b' }, () => 2)).toBe(2);
  });

  test("a waiter that missed the message gets its own flight's outcome, and a later caller does not", async ({
    client,
    connect,
    proxy,
    redis,
    name,
  }) => {
    const deaf = connect({ redis: proxy.url });
    const flight = await startFlight(client, name);
    const early = deaf.singleFlight(name, never);
    await subscribed(redis, name);
    await sleep(100);
    proxy.blackHole('subscriber');
    flight.resolve('first');
    await flight.result;
    expect(await client.singleFlight(name, () => 'second')).toBe('second');
    const late = deaf.singleFlight(name, () => 'third');
    proxy.heal();
    expect(await Promise.all([early, late])).toEqual(['first', 'third']);
  });

  test('when the runner is killed, one waiter takes over for all, and the fingerprint stands', async ({
    start,
    server,
    connect,
    name,
  }) => {
    const worker = await startWorker(start, server.url, { watchdogTimeout: LEASE });
    await worker.run('hold', { kind: 'flight', name });
    let runs = 0;
    const clients = [connect(), connect(), connect()];
    const waiters = times(30, (at) => clients[at % 3].singleFlight(name, () => ++runs));
    expect(await staysPending(waiters, LEASE + 200)).toBe(true);
    await worker.kill();
    await expect(clients[0].singleFlight(name, { fingerprint: 'b' }, never)).rejects.toThrow(
      FingerprintMismatchError,
    );
    expect(await waiters).toEqual(Array(30).fill(1));
  });

  test.for(['knows', 'does not know'])(
    'a runner that has lost its lock, and %s it, stores nothing',
    async (knows, { client, connect, name }) => {
      const stale = await startFlight(client, name, { keepFor: '1m' });
      const other = connect();
      const local = knows === 'knows' ? client.singleFlight(name, { keepFor: '1m' }, () => 'new') : 'new';
      await other.forceUnlock(name);
      if (knows === 'knows') await aborted(stale.signal);
      expect(await other.singleFlight(name, { keepFor: '1m' }, () => 'new')).toBe('new');
      stale.resolve('stale');
      await expect(stale.result).rejects.toThrow(LockLostError);
      expect([await local, await client.singleFlight(name, never)]).toEqual(['new', 'new']);
    },
  );

  test('work that fails after a cancellation or a close, or unlocks itself, is left to a waiter', async ({
    client,
    connect,
    redis,
    name,
  }) => {
    const [controller, closing] = [new AbortController(), connect()];
    const cancelled = await startFlight(client, name, { signal: controller.signal });
    const local = client.singleFlight(name, () => 'local');
    controller.abort();
    cancelled.reject(controller.signal.reason);
    expect(await promptly(local)).toBe('local');

    const closed = await startFlight(closing, `${name}:2`);
    const evicted = errorOf(closing.singleFlight(`${name}:2`, never));
    const remote = client.singleFlight(`${name}:2`, () => 'remote');
    await subscribed(redis, `${name}:2`);
    void closing.close();
    closed.reject(new Error('the pool is closed'));
    expect(await evicted).toBeInstanceOf(ClientClosedError);
    expect(await promptly(remote)).toBe('remote');

    await expect(client.singleFlight(name, () => currentHold().unlock())).rejects.toThrow(LockLostError);
  });

  test.for(['local', 'remote'])(
    'waitTime and signal end only their own wait for a %s runner',
    async (where, { client, connect, name }) => {
      const flight = await startFlight(where === 'local' ? client : connect(), name, { waitTime: 0 });
      const cancelled = startWait((options) => client.singleFlight(name, options, never));
      const hasty = [0, 80].map((waitTime) => errorOf(client.singleFlight(name, { waitTime }, never)));
      const patient = client.singleFlight(name, never);
      for (const error of await Promise.all(hasty)) expect(error).toBeInstanceOf(LockTimeoutError);
      await cancelled.cancel();
      flight.resolve(1);
      expect(await promptly(Promise.all([patient, flight.result]))).toEqual([1, 1]);
    },
  );

  test('a call that is cancelled on its way leaves no fingerprint', async ({ connect, proxy, name }) => {
    const client = connect({ redis: proxy.url });
    await client.singleFlight('warm', () => {});
    const request = proxy.holdRequest(name);
    const wait = startWait(({ signal }) => client.singleFlight(name, { signal, fingerprint: 'a' }, never));
    await request.caught;
    await wait.cancel();
    await request.deliver();
    expect(await client.singleFlight(name, { fingerprint: 'b' }, () => 1)).toBe(1);
  });

  test('a resent start or finish counts once', async ({ connect, proxy }) => {
    const [client, other] = [connect({ redis: proxy.url }), connect()];
    await withResends(proxy, async (name, resend) => {
      const flight = await resend(() => startFlight(client, name));
      const finish = () => (flight.resolve('first'), flight.result);
      const next = () =>
        until(async () => (await other.singleFlight(name, { keepFor: '1m' }, () => 'second')) === 'second');
      expect(await resend(finish, next)).toBe('first');
      expect(await resend(() => client.singleFlight(name, never))).toBe('second');
    });
  });

  test('a value that Redis has not confirmed is not given out', async ({ connect, proxy, name }) => {
    const client = connect({ redis: proxy.url, outageTimeout: 1500 }).on('warning', () => {});
    await expect(client.singleFlight(name, { keepFor: '1m' }, () => proxy.cut())).rejects.toThrow(
      RedisUnavailableError,
    );
  });

  test("the work runs in its caller's context, as a holder, and cannot wait for itself", async ({
    client,
    name,
  }) => {
    const events: string[] = [];
    for (const event of ['acquired', 'released'] as const)
      client.on(event, ({ kind }) => events.push(`${event} ${kind}`));
    const context = new AsyncLocalStorage();
    const work = ({ signal }) => [context.getStore(), currentHold().signal === signal];
    const results = await times(2, (at) => context.run(at, () => client.singleFlight(name, work)));
    expect(results).toEqual(Array(2).fill([0, true]));
    expect(events).toEqual(['acquired flight', 'released flight']);
    await expect(client.singleFlight(name, () => client.singleFlight(name, never))).rejects.toThrow(
      /its own result/,
    );
    const lock = client.getLock(`${name}:lock`);
    expect(await promptly(lock.withLock(() => client.singleFlight(name, () => lock.withLock(() => 1))))).toBe(
      1,
    );
  });

  test('it waits for a lock of the same name, and leaves other data alone', async ({
    client,
    redis,
    name,
  }) => {
    const holder = enter((fn) => client.getLock(name).withLock(fn));
    await holder.inside;
    const result = client.singleFlight(name, () => 1);
    expect(await staysPending(result)).toBe(true);
    await holder.leave();
    expect(await promptly(result)).toBe(1);
    await redis.set(name, 'data');
    await expect(client.singleFlight(name, never)).rejects.toThrow(KeyConflictError);
    expect(await redis.get(name)).toBe('data');
  });

  test('refuses bad input before it writes', async ({ client, redis, name }) => {
    const options = [
      ...[null, 30, { ttl: 1 }, { leaseTime: 100 }, { waitTime: -1 }, { signal: 1 }],
      ...[-1, 5, NaN, Infinity, '30', null].map((keepFor) => ({ keepFor })),
      ...[1, null, {}].map((fingerprint) => ({ fingerprint })),
    ];
    for (const each of options) await expectBadInput(() => client.singleFlight(name, each, never));
    await expectBadInput(() => client.singleFlight(name, {}, undefined));
    await expectBadInput(() => client.singleFlight('', never));
    expect(await redis.keys(`*${name}*`)).toEqual([]);
  });
});

describe.concurrent('@Idempotent', () => {
  const decorate = (options, method) => Idempotent(options)(method, { kind: 'method' } as never);

  test('gives a repeated call the first value for a day, and refuses another request', async ({
    client,
    redis,
    name,
  }) => {
    const service = {
      client,
      charges: 0,
      pay: decorate(
        {
          client: (self) => self.client,
          name: (key) => `${name}:${key}`,
          fingerprint: (_, amount) => `${amount}`,
        },
        async function (_, amount) {
          return { charge: ++this.charges, amount };
        },
      ),
    };
    const results = [...(await times(3, () => service.pay('a', 5))), await service.pay('a', 5)];
    expect(results).toEqual(Array(4).fill({ charge: 1, amount: 5 }));
    await expect(service.pay('a', 6)).rejects.toThrow(FingerprintMismatchError);
    expect(await service.pay('b', 6)).toEqual({ charge: 2, amount: 6 });
    expect((await redis.ttl(`latchwork_flight:{${name}:a}`)) / 3600).toBeCloseTo(24, 1);
  });

  test('refuses bad options when it decorates, and a missing fingerprint when it is called', async ({
    client,
    name,
  }) => {
    for (const bad of [
      { keepFor: 'long' },
      { waitTime: -1 },
      { fingerprint: 'a' },
      { within: 5 },
      { client: 1 },
    ]) {
      await expectBadInput(() => Idempotent({ client, name, ...bad } as never));
    }
    await expectBadInput(() => decorate({ client, name, fingerprint: () => undefined }, never)());
  });
});
