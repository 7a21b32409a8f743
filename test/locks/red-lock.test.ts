import { LockTimeoutError, RedisUnavailableError } from 'latchwork';
import { describe, expect } from 'vitest';
import {
  LEASE,
  contend,
  expectBadInput,
  expectLoss,
  isAvailable,
  promptly,
  subscribed,
  take,
} from '../support/primitives.js';
import { criticalSection, sleep, staysPending, test, times, until, within } from '../support/index.js';

/** Independent servers for one test. `viaProxies` gives a lock whose every link can be disturbed. */
async function startQuorum(start, name, size = 3) {
  const servers = await times(size, () => start.server());
  const raws = servers.map(({ url }) => start.raw(url));
  function lockOver(nodes, options) {
    const clients = nodes.map(({ url }) => start.client({ redis: url, ...options }));
    return clients[0].getRedLock(...clients.map((client) => client.getLock(name)));
  }
  const votes = async () => (await Promise.all(raws.map((raw) => raw.exists(name)))).join('');
  const votesBecome = (expected) => until(async () => (await votes()) === expected, 4000);
  return {
    servers,
    raws,
    votes,
    votesBecome,
    newLock: (options?) => lockOver(servers, options),
    occupy: (index) => take(start.client({ redis: servers[index].url }).getLock(name)),
    async viaProxies(options?) {
      const proxies = await Promise.all(servers.map(({ port }) => start.proxy(port)));
      const lock = lockOver(proxies, options);
      await lock.withLock(() => votesBecome('1'.repeat(size)));
      await votesBecome('0'.repeat(size));
      return { lock, proxies };
    },
  };
}

describe.concurrent('RedLock', () => {
  test('does not re-enter the same name in another database', async ({ start, name }) => {
    const { servers } = await startQuorum(start, name);
    const lockIn = (db, client) =>
      client.getRedLock(...servers.map(({ url }) => start.client({ redis: `${url}/${db}` }).getLock(name)));
    const [ours, theirs] = [1, 2].map(() => start.client({ redis: servers[0].url }));
    await take(lockIn(1, theirs));
    expect(await lockIn(0, ours).withLock(() => lockIn(1, ours).tryLock())).toBeNull();
  });

  test('wakes a waiter after tryLock calls have split the vote', async ({ start, name }) => {
    const { newLock, viaProxies } = await startQuorum(start, name);
    const waiter = await viaProxies();
    const triers = [await viaProxies(), await viaProxies(), await viaProxies()];
    const hold = await take(newLock());
    const served = waiter.lock.withLock(() => 'served');
    await sleep(400);
    // Each trier reaches one server before the waiter does, and the others after it.
    for (const proxy of waiter.proxies) proxy.delay({ requests: 30 }, 'commands');
    triers.forEach(({ proxies }, own) =>
      proxies.forEach((proxy, at) => proxy.delay({ requests: at === own ? 0 : 60 })),
    );
    await hold.unlock();
    await Promise.all(triers.map(({ lock }) => isAvailable(lock)));
    expect(await promptly(served)).toBe('served');
  });

  test.for([0, 1, 2])(
    'is taken, renewed and released while server %i is frozen',
    async (frozen, { start, name }) => {
      const { servers, newLock, votesBecome } = await startQuorum(start, name);
      const [lock, rival] = [newLock({ watchdogTimeout: LEASE }), newLock()];
      await lock.withLock(() => votesBecome('111'));
      await votesBecome('000');
      await servers[frozen].pause();

      const hold = await promptly(take(lock));
      await sleep(2 * LEASE);
      expect(hold.signal.aborted).toBe(false);
      expect(await promptly(isAvailable(rival))).toBe(false);
      await promptly(hold.unlock());
      expect(await promptly(isAvailable(rival))).toBe(true);

      // The rival's late grants have 30 s leases, so only being given back can remove them in time.
      await servers[frozen].resume();
      await sleep(200);
      await votesBecome('000');
    },
  );

  test('works while a minority is down from the start', async ({ start, name }) => {
    const { servers, newLock } = await startQuorum(start, name, 5);
    await Promise.all([servers[0].kill(), servers[3].kill()]);
    const hold = await promptly(take(newLock()));
    const waiting = take(newLock());
    expect(await staysPending(waiting, 300)).toBe(true);
    await promptly(hold.unlock());
    expect(await promptly(waiting)).toBeTruthy();
  });

  test('a majority that is down is reported as unavailable, not as busy', async ({ start, name }) => {
    const { servers, raws, newLock } = await startQuorum(start, name);
    await Promise.all([servers[1].kill(), servers[2].kill()]);
    await expect(newLock().tryLock({ waitTime: 200 })).rejects.toThrow(RedisUnavailableError);
    await until(async () => (await raws[0].exists(name)) === 0, 3000);
  });

  test('needs a majority, and gives a minority back', async ({ start, name }) => {
    const { newLock, occupy, votesBecome } = await startQuorum(start, name);
    await occupy(0);
    expect(await isAvailable(newLock())).toBe(true);
    await votesBecome('100');
    await occupy(2);
    expect(await isAvailable(newLock())).toBe(false);
    await votesBecome('101');
  });

  test('a tie fails, and a waiter wins once it is broken', async ({ start, name }) => {
    const { raws, newLock, occupy, votesBecome } = await startQuorum(start, name, 4);
    const [, second] = await times(2, occupy);
    await expect(promptly(take(newLock(), { waitTime: 200 }))).rejects.toThrow(LockTimeoutError);
    await votesBecome('1100');

    const waiting = take(newLock());
    await subscribed(raws[1], name);
    await second.unlock();
    await promptly(waiting);
    await votesBecome('1111');
  });

  test('a waiter that can win only a minority sleeps rather than spins', async ({ start, name }) => {
    const { viaProxies, occupy } = await startQuorum(start, name);
    const { lock, proxies } = await viaProxies();
    await times(2, occupy);
    const requests = proxies[2].record();
    expect(await lock.tryLock({ waitTime: 1500 })).toBeNull();
    expect(requests.length).toBeLessThan(30);
  });

  test("a straggler's retry does not undo a later hold count", async ({ start, name }) => {
    const { viaProxies, votesBecome, raws } = await startQuorum(start, name);
    const { lock, proxies } = await viaProxies();
    await lock.lock();
    await votesBecome('111');
    for (let round = 0; round < 3; round++) {
      proxies[2].cut();
      await lock.lock();
      await sleep(800);
      proxies[2].heal();
      await lock.unlock();
      await sleep(400);
      await until(async () => (await raws[2].hvals(name))[0] === '1', 4000);
    }
    await expect(raws[2].hvals(name)).resolves.toEqual(['1']);
  });

  test('split votes resolve', async ({ start, name }) => {
    const { viaProxies, votesBecome } = await startQuorum(start, name);
    const contenders = [];
    for (let index = 0; index < 3; index++) contenders.push(await viaProxies());
    // Each contender is near one server and far from the others, so each first wins one vote.
    contenders.forEach(({ proxies }, near) =>
      proxies.forEach((proxy, index) => proxy.delay({ requests: index === near ? 0 : 20 })),
    );
    const section = criticalSection();
    await within(
      15_000,
      times(3, (index) => contenders[index].lock.withLock(() => section.visit(30))),
    );
    expect(section).toMatchObject({ peak: 1, visits: 3 });
    await votesBecome('000');
  });

  test('admits one at a time across processes', async ({ start, server, redis, name }) => {
    const { servers, votesBecome } = await startQuorum(start, name);
    const target = { kind: 'red', name, urls: servers.map(({ url }) => url) };
    const { peak } = await contend({ start, server, redis }, [target, target, target], { rounds: 5 });
    expect(peak('red')).toBe(1);
    await votesBecome('000');
  });

  test('a majority that answers after the lease has ended is no grant', async ({ start, name }) => {
    const { viaProxies, votesBecome } = await startQuorum(start, name);
    const { lock, proxies } = await viaProxies();
    for (const proxy of proxies.slice(1)) proxy.delay({ replies: 400 });
    await expect(lock.lock({ leaseTime: 200 })).rejects.toThrow(RedisUnavailableError);
    await votesBecome('000');
  });

  test('validity counts from the sending, so the holder is told before a rival gets in', async ({
    start,
    name,
  }) => {
    const { viaProxies, newLock } = await startQuorum(start, name);
    const { lock, proxies } = await viaProxies();
    for (const proxy of proxies) proxy.delay({ replies: 600 });
    const hold = await take(lock, { leaseTime: 1500 });
    expect(await newLock().withLock(() => hold.signal.aborted)).toBe(true);
  });

  test('time spent waiting is not charged to the lease', async ({ start, name }) => {
    const { newLock } = await startQuorum(start, name);
    await take(newLock(), { leaseTime: 2000 });
    const hold = await take(newLock(), { leaseTime: 1500 });
    await sleep(500);
    expect(hold.signal.aborted).toBe(false);
    await expectLoss(hold.signal);
  });

  test('a request that lands after the release leaves nothing', async ({ start, name }) => {
    const { viaProxies, votesBecome } = await startQuorum(start, name);
    const { lock, proxies } = await viaProxies();
    const straggler = proxies[0].holdRequest(name);
    await promptly(lock.withLock(() => straggler.caught));
    await straggler.deliver();
    await sleep(200);
    await votesBecome('000');
  });

  test('survives the loss of a minority, and reports the loss of a majority', async ({ start, name }) => {
    const { servers, newLock, votesBecome } = await startQuorum(start, name);
    const hold = await take(newLock({ watchdogTimeout: LEASE }));
    await votesBecome('111');
    await servers[0].kill();
    await sleep(2 * LEASE);
    expect(hold.signal.aborted).toBe(false);
    await servers[1].kill();
    await expectLoss(hold.signal);
  });

  test('after a restart takes its bare majority, the holder is told or the rival is refused', async ({
    start,
    name,
  }) => {
    const { servers, newLock, occupy } = await startQuorum(start, name);
    const obstacle = await occupy(2);
    const hold = await take(newLock({ watchdogTimeout: LEASE }));
    await obstacle.unlock();
    await servers[0].restart();

    const rival = await newLock().tryLock();
    await sleep(LEASE);
    expect(rival === null || hold.signal.aborted).toBe(true);
  });

  test('refuses members that share a server, however they reach it', async ({
    start,
    server,
    proxy,
    redis,
    name,
  }) => {
    const client = start.client({ redis: server.url });
    const independent = start.client({ redis: (await start.server()).url }).getLock(name);
    const twins = [
      client.getLock(`${name}:twin`),
      ...[server.url, `${server.url}/1`, proxy.url].map((url) =>
        start.client({ redis: url }).getLock(`${name}:twin`),
      ),
    ];
    for (const twin of twins) {
      // An alias shows only once it is connected. Until then it casts no vote either.
      await twin.isLocked();
      await expectBadInput(() => client.getRedLock(client.getLock(name), twin, independent).tryLock());
    }
    await until(async () => (await redis.exists(name, `${name}:twin`)) === 0, 3000);
  });

  test('refuses members that are not locks', async ({ client, name }) => {
    await expectBadInput(() => client.getRedLock());
    for (const member of [name, client.getSemaphore(name), null]) {
      await expectBadInput(() => client.getRedLock(member, client.getLock(name)));
    }
  });
});

test('a vote that is refused after the release leaves no reservation', async ({ start, name }) => {
  const { servers, raws } = await startQuorum(start, name);
  await start.client({ redis: servers[2].url }).getLock(name).lock({ leaseTime: '1m' });
  const proxy = await start.proxy(servers[2].port);
  const clients = [servers[0], servers[1], proxy].map(({ url }) => start.client({ redis: url }));
  const lock = clients[0].getRedLock(...clients.map((client) => client.getLock(name)));
  // Connects to all three, and loads the script.
  await Promise.all(clients.map((client) => client.getLock(name).isLocked()));
  await lock.withLock(() => sleep(200));

  proxy.delay({ replies: 500 });
  await lock.withLock(() => {});
  await sleep(700);
  await until(async () => !(await raws[2].exists(`latchwork_turn:{${name}}`)), 3000);
  expect(await raws[2].exists(name)).toBe(1);
});
