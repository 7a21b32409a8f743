import fc from 'fast-check';
import { DeadlockError } from 'latchwork';
import { describe, expect, vi } from 'vitest';
import { deferred, inNewFlow, sleep, test, times, until, within } from '../support/index.js';
import { take } from '../support/primitives.js';

// Every case mostly sleeps.
vi.setConfig({ maxConcurrency: 30 });

/** Longer than a ring takes to be found and confirmed. */
const DETECTION = 4500;
const LOCKS = {
  plain: (client, name) => client.getLock(name),
  fair: (client, name) => client.getFairLock(name),
  fenced: (client, name) => client.getFencedLock(name),
  write: (client, name) => client.getReadWriteLock(name).writeLock(),
  multi: (client, name) => client.getMultiLock(name, `${name}:too`),
  red: (client, name) => client.getRedLock(client.getLock(name)),
};

const outcomeOf = (promise) =>
  promise.then(
    () => 'done',
    (error) => error,
  );

/** Party `i` takes lock `i` and, once all have theirs, calls `next` with lock `wanted[i]`. */
function play(
  clients,
  name,
  wanted,
  { make = LOCKS.plain, next = (lock) => lock.withLock(() => {}), outer } = {},
) {
  const allIn = deferred();
  let inside = 0;
  return wanted.map((target, index) => {
    const client = clients[index % clients.length];
    async function work() {
      if (++inside === wanted.length) allIn.resolve();
      await allIn.promise;
      await next(make(client, `${name}:${target}`), index);
    }
    return outcomeOf(inNewFlow(() => make(client, `${name}:${index}`).withLock(outer, work)));
  });
}

function warningsOf(clients) {
  const warnings = [];
  for (const client of clients)
    client.on('warning', (warning) => warning.code === 'DEADLOCK' && warnings.push(warning));
  return warnings;
}

describe.concurrent('deadlocks', () => {
  for (const [kind, make] of Object.entries(LOCKS)) {
    test(`a ring of ${kind} locks loses exactly one wait`, async ({ connect, name }) => {
      const outcomes = await within(
        3 * DETECTION,
        Promise.all(play([connect(), connect()], name, [1, 2, 0], { make })),
      );
      const [error, ...others] = outcomes.filter((outcome) => outcome !== 'done');
      expect([error instanceof DeadlockError, others]).toEqual([true, []]);
      for (const index of [0, 1, 2]) expect(error.message).toContain(`${name}:${index}`);
      expect(error.message).toContain(`"work" in process ${process.pid}`);
    });
  }

  test('random waits lose one for each ring, and none outside a ring', async ({ connect, name }) => {
    const clients = [connect(), connect(), connect()];
    const graphs = fc.sample(fc.array(fc.nat(13), { minLength: 12, maxLength: 12 }), { seed: 5, numRuns: 8 });
    const rings = await times(graphs.length, async (game) => {
      const wanted = graphs[game];
      // The model: a party is in a ring if following the waits leads back to it. Its own lock it re-enters.
      const ringOf = (party) => {
        const path = [wanted[party]];
        while (path.length < 12 && path.at(-1) !== party) path.push(wanted[path.at(-1)]);
        return path.at(-1) === party && path.length > 1 ? Math.min(...path) : undefined;
      };
      const outcomes = await within(4 * DETECTION, Promise.all(play(clients, `${name}:${game}`, wanted)));
      const victims = outcomes.flatMap((outcome, party) =>
        outcome === 'done' ? [] : [[ringOf(party), outcome.code]],
      );
      const expected = [...new Set(wanted.map((_, party) => ringOf(party)))].filter(
        (ring) => ring !== undefined,
      );
      expect(victims.sort()).toEqual(expected.map((ring) => [ring, 'DEADLOCK']).sort());
      return expected.length;
    });
    expect(rings.filter(Boolean).length).toBeGreaterThan(2);
  });

  test('a long chain is no ring', async ({ connect, name }) => {
    const clients = [connect(), connect()];
    const warnings = warningsOf(clients);
    const last = await take(connect().getLock(`${name}:30`));
    const outcomes = play(
      clients,
      name,
      Array.from({ length: 30 }, (_, index) => index + 1),
    );
    await sleep(DETECTION);
    await last.unlock();
    expect([new Set(await Promise.all(outcomes)), warnings]).toEqual([new Set(['done']), []]);
  });

  test('a wait that the holder does not await is part of no ring', async ({ connect, name }) => {
    const clients = [connect(), connect()];
    const warnings = warningsOf(clients);
    let background;
    const next = async (lock, index) => {
      if (index === 0) return await lock.withLock(() => {});
      background = lock.withLock(() => 'in');
      await sleep(DETECTION + 500);
    };
    expect(await Promise.all(play(clients, name, [1, 0], { next }))).toEqual(['done', 'done']);
    expect([await background, warnings]).toEqual(['in', []]);
  });

  test('the record of a process that has gone silent makes no victim', async ({
    start,
    server,
    connect,
    name,
  }) => {
    const proxy = await start.proxy(server.port);
    const [silent, client] = [start.client({ redis: proxy.url, watchdogTimeout: '6s' }), connect()];
    const silenced = deferred();
    const next = async (lock, index) => {
      if (index === 1) await silenced.promise;
      await lock.withLock(() => {});
    };
    const [, outcome] = play([silent, client], name, [1, 0], { next });
    await until(async () => (await client.inspect(`${name}:0`))?.holders[0].waitsFor?.length);
    proxy.cut();
    silenced.resolve();
    expect(await outcome).toBe('done');
  });

  const endsByItself = {
    'a waitTime': { next: (lock) => lock.withLock({ waitTime: '1m' }, () => {}) },
    'a signal': { next: (lock) => lock.withLock({ signal: new AbortController().signal }, () => {}) },
    'a race': { next: (lock) => Promise.race([lock.withLock(() => {}), sleep(60_000, 0, { ref: false })]) },
    'a fixed lease': { outer: { leaseTime: '1m' } },
    'a maxHoldTime': { outer: { maxHoldTime: '1m' } },
    'bare locks': {
      make: (client, name) => ({
        async withLock(first, second = first) {
          await client.getLock(name).lock();
          await second();
        },
      }),
    },
  };
  for (const [title, options] of Object.entries(endsByItself)) {
    test(`a ring with ${title} gets one warning, and shows in inspect`, async ({ connect, name }) => {
      const clients = [connect(), connect()];
      const warnings = warningsOf(clients);
      let ended = 0;
      for (const outcome of play(clients, name, [1, 0], options)) outcome.then(() => ended++);
      await until(() => warnings.length > 0, 3 * DETECTION);
      expect((await connect().inspect(`${name}:0`)).ring).toEqual([`${name}:1`, `${name}:0`]);
      await sleep(600);
      expect([warnings.length, ended]).toEqual([1, 0]);
    });
  }

  test("a wait for one's own non-reentrant lock fails at once", async ({ client, name }) => {
    const lock = client.getLock(name, { reentrant: false });
    await lock.isLocked(); // Connects.
    const outcome = await within(
      DETECTION / 3,
      lock.withLock(() => outcomeOf(lock.withLock(() => {}))),
    );
    expect(outcome).toBeInstanceOf(DeadlockError);
    expect(await lock.isLocked()).toBe(false);
  });
});

describe.concurrent('inspect', () => {
  const kinds = { ...LOCKS, read: (client, name) => client.getReadWriteLock(name).readLock() };
  for (const [kind, make] of Object.entries(kinds)) {
    test(`tells who holds a ${kind} lock and who waits, and then forgets`, async ({
      connect,
      redis,
      name,
    }) => {
      const [holder, waiter] = [connect(), connect()];
      const rival = (kind === 'read' ? LOCKS.write : make)(waiter, name);
      const started = performance.now();
      const hold = await take(make(holder, name), { label: 'import' });
      const waits = [
        inNewFlow(() => rival.withLock(function sell() {})),
        inNewFlow(() => rival.withLock(() => {})),
      ];
      const { holders, waiters } = await until(async () => {
        const found = await make(holder, name).inspect();
        return found.waiters.length === 2 && found.holders[0].heldFor && found;
      });
      expect(holders[0]).toMatchObject({ label: 'import', waitsFor: [] });
      expect(new Set(waiters.map(({ label, pid }) => `${label} ${pid}`))).toEqual(
        new Set([`sell ${process.pid}`, `null ${process.pid}`]),
      );
      for (const time of [holders[0].heldFor, waiters[0].waitingFor]) {
        expect(time).toBeGreaterThan(700);
        expect(time).toBeLessThan(performance.now() - started + 5);
      }
      await hold.unlock();
      await Promise.all(waits);
      await until(async () => (await redis.keys(`latchwork_waiters:*${name}*`)).length === 0);
    });
  }

  test('short holds and waits write no record', async ({ start }) => {
    const server = await start.server();
    const clients = [start.client({ redis: server.url }), start.client({ redis: server.url })];
    const redis = start.raw(server.url);
    await times(2, async (index) => {
      for (let round = 0; round < 30; round++)
        await clients[index].getLock('short').withLock(() => sleep(20));
    });
    expect(await redis.keys('latchwork_client:*')).toEqual([]);
  });

  test('a record that Redis has lost is written again', async ({ start }) => {
    const server = await start.server();
    const [client, redis] = [start.client({ redis: server.url }), start.raw(server.url)];
    await take(client.getLock('long'), { label: 'report' });
    await redis.del(await until(async () => (await redis.keys('latchwork_client:*'))[0]));
    await until(async () => (await client.inspect('long')).holders[0].label === 'report');
    await client.close({ grace: 0 });
    expect(await redis.keys('*')).toEqual(['long']);
  });

  test('a label must be a short string', async ({ client, name }) => {
    await expect(client.getLock(name).lock({ label: 7 })).rejects.toThrow(TypeError);
    await expect(client.getLock(name).lock({ label: 'x'.repeat(201) })).rejects.toThrow(RangeError);
  });
});
