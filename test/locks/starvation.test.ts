// A composite waits about one round of its rivals. Rounds are counted, not timed.
import { describe, expect } from 'vitest';
import { criticalSection, deferred, inNewFlow, sleep, test, times, until, within } from '../support/index.js';
import { promptly, take } from '../support/primitives.js';

const KINDS = {
  plain: (client, name) => client.getLock(name),
  fenced: (client, name) => client.getFencedLock(name),
  fair: (client, name) => client.getFairLock(name),
  write: (client, name) => client.getReadWriteLock(name).writeLock(),
};

/** Has each lock taken over and over, and counts the holds. */
function keepBusy(start, locks) {
  const load = { holds: 0, running: true };
  const loops = times(locks.length, async (index) => {
    while (load.running) await locks[index].withLock(() => sleep(15 + (index % 7)).then(() => load.holds++));
  });
  start.own(load, () => ((load.running = false), loops));
  return load;
}

/** Has a MultiLock over `x` and `y` reserve both, while `holder` has `x`. */
async function reserveBoth({ connect, redis }, make, x, y, holder) {
  const other = connect();
  const blocker = await take(make(other, y));
  const client = connect();
  const multi = inNewFlow(() => client.getMultiLock(make(client, x), make(client, y)).withLock(() => 'in'));
  // A long wait makes for a long reservation.
  await sleep(2000);
  const [entered, proceed] = [deferred(), deferred()];
  const work = inNewFlow(() =>
    make(holder.client, x).withLock(() => (entered.resolve(), proceed.promise.then(holder.work))),
  );
  await entered.promise;
  await blocker.unlock();
  await until(async () => (await redis.type(`latchwork_turn:{${y}}`)) === 'zset' && !(await redis.exists(y)));
  return { multi, work, proceed: proceed.resolve };
}

describe.each(Object.keys(KINDS))('a MultiLock over five busy %s locks', (kind) => {
  test.concurrent(
    'gets in within a few rounds, beside waiters of its own client',
    async ({ start, connect, name }) => {
      const names = Array.from({ length: 5 }, (_, index) => `${name}:${index}`);
      const clients = [connect(), connect(), connect()];
      const load = keepBusy(
        start,
        clients.flatMap((client) => names.map((each) => KINDS[kind](client, each))),
      );
      await until(() => load.holds > 15);
      const multi = clients[0].getMultiLock(...names.map((each) => KINDS[kind](clients[0], each)));
      for (let round = 0; round < 3; round++) {
        const before = load.holds;
        const during = await multi.withLock({ waitTime: '10s' }, () => load.holds - before);
        expect(during / 15).toBeLessThan(6);
      }
    },
  );
});

describe.concurrent.each(Object.keys(KINDS))('a reservation on a %s lock', (kind) => {
  const make = KINDS[kind];

  test('never holds back a caller that holds a lock, even behind one that it does', async ({
    connect,
    redis,
    name,
  }) => {
    const [x, y, client] = [`${name}:x`, `${name}:y`, connect()];
    const holder = { client, work: () => make(client, y).withLock(() => 'nested') };
    const { multi, work, proceed } = await reserveBoth({ connect, redis }, make, x, y, holder);
    let heldBack = true;
    const newcomer = inNewFlow(() => make(client, y).withLock(() => (heldBack = false)));
    await sleep(100);
    expect(heldBack).toBe(true);
    proceed();
    expect(await within(2500, work)).toBe('nested');
    expect(await promptly(Promise.all([multi, newcomer]))).toEqual(['in', false]);
  });
});

describe.concurrent('a reservation', () => {
  test('expires, so a member that stays held does not block the others', async ({ connect, redis, name }) => {
    const [x, y, client] = [`${name}:x`, `${name}:y`, connect()];
    const { multi, proceed } = await reserveBoth({ connect, redis }, KINDS.plain, x, y, {
      client,
      work() {},
    });
    await within(
      8000,
      client.getLock(y).withLock(() => {}),
    );
    proceed();
    expect(await promptly(multi)).toBe('in');
    await until(async () => (await redis.keys(`*turn*${name}*`)).length === 0);
  });

  test('does not stop tryLock', async ({ connect, redis, name }) => {
    const [x, y, client] = [`${name}:x`, `${name}:y`, connect()];
    const { multi, proceed } = await reserveBoth({ connect, redis }, KINDS.plain, x, y, {
      client,
      work() {},
    });
    await (await client.getLock(y).tryLock()).unlock();
    proceed();
    await promptly(multi);
  });
});

test('a large MultiLock gets in among small ones', async ({ start, connect, name }) => {
  const names = Array.from({ length: 6 }, (_, index) => `${name}:${index}`);
  const load = keepBusy(
    start,
    [0, 2, 4].map((at) => connect().getMultiLock(names[at], names[at + 1])),
  );
  await until(() => load.holds > 6);
  const before = load.holds;
  const during = await connect()
    .getMultiLock(...names)
    .withLock({ waitTime: '10s' }, () => load.holds - before);
  expect(during / 3).toBeLessThan(12);
});

describe.concurrent('RedLock', () => {
  async function redLocks(start, name, count) {
    const servers = await times(3, () => start.server());
    return Array.from({ length: count }, () => {
      const clients = servers.map(({ url }) => start.client({ redis: url }));
      return clients[0].getRedLock(...clients.map((client) => client.getLock(name)));
    });
  }

  test('six clients take turns', async ({ start, name }) => {
    const locks = await redLocks(start, name, 6);
    await times(6, (index) => locks[index].isLocked());
    const section = criticalSection();
    let longestWait = 0;
    await times(6, async (index) => {
      while (section.visits < 60) {
        const before = section.visits;
        await locks[index].withLock({ waitTime: '10s' }, () => {
          longestWait = Math.max(longestWait, section.visits - before);
          return section.visit(20);
        });
      }
    });
    expect(section.peak).toBe(1);
    expect(longestWait).toBeLessThanOrEqual(12);
  });

  test('a waiter that has died holds the next one up only briefly', async ({ start, name }) => {
    const server = await start.server();
    const proxy = await start.proxy(server.port);
    const [holder, dead, next] = [server.url, proxy.url, server.url].map((redis) => {
      const client = start.client({ redis });
      return client.getRedLock(client.getLock(name));
    });
    const hold = await take(holder);
    take(dead).catch(() => {});
    const redis = start.raw(server.url);
    await until(() => redis.exists(`latchwork_turn:{${name}}`));
    proxy.cut();
    const waiting = take(next);
    await hold.unlock();
    await promptly(waiting);
  });
});
