import { afterAll, beforeAll, describe, expect } from 'vitest';
import { type ClusterTopology, startCluster } from '../../dev/topologies.js';
import { test } from '../cli/support.js';
import { staysPending, criticalSection, sleep, times, uniqueName, until } from '../support/index.js';
import {
  UNAVAILABLE,
  callsOf,
  contend,
  deploy,
  expectEverythingWorks,
  failureOf,
  forEachPrimitive,
  primitives,
  promptly,
} from './support.js';

async function nameOnEachShard(cluster: ClusterTopology) {
  const names = new Map();
  while (names.size < 3) {
    const name = uniqueName();
    names.set(await cluster.primary(name), name);
  }
  return [...names.values()] as string[];
}

describe.concurrent('a Cluster', () => {
  let cluster: ClusterTopology;
  beforeAll(async () => void (cluster = await startCluster({ replicas: 1 })));
  afterAll(() => cluster.stop());
  const twoClients = (start, options = {}) =>
    [1, 2].map(() => start.client({ redis: cluster.redis, ...options }));

  for (const name of [
    '{tag}:x',
    'a{b',
    'a}b',
    '{}b',
    '}{',
    '{{x}}',
    '{}{x}',
    '{a}{b}',
    '[{},{"id":1}]',
    '庫存 🔒',
    '{庫}',
    'a b\r\n*',
  ]) {
    test(`serves every primitive under the name ${JSON.stringify(name)}`, async ({ start }) => {
      const [holder, waiter] = twoClients(start);
      await expectEverythingWorks(holder, waiter, name);
    });
  }

  for (const keyPrefix of ['app:', '{app}:', 'app{']) {
    test(`serves every primitive under the prefix ${keyPrefix}`, async ({ start, name }) => {
      const [holder, waiter] = twoClients(start, { keyPrefix });
      await expectEverythingWorks(holder, waiter, `{${name}}`);
    });
  }

  test('takes a MultiLock across shards whole or not at all', async ({ start }) => {
    const [a, b] = twoClients(start);
    const names = await nameOnEachShard(cluster);
    const lockedNames = () => Promise.all(names.map((name) => b.getLock(name).isLocked()));
    const blocker = await b.getLock(names[1]).lock();
    expect(await a.getMultiLock(...names).tryLock()).toBeNull();
    await until(async () => String(await lockedNames()) === 'false,true,false');

    const waiting = a.getMultiLock(...names).lock();
    await blocker.unlock();
    await promptly(waiting);
    expect(await lockedNames()).toEqual([true, true, true]);
  });

  test('lets MultiLocks across shards in opposite orders take turns', async ({ start }) => {
    const names = await nameOnEachShard(cluster);
    const section = criticalSection();
    await Promise.all(
      twoClients(start).map((client, side) =>
        times(10, () =>
          client.getMultiLock(...(side ? names : names.toReversed())).withLock(() => section.visit()),
        ),
      ),
    );
    expect(section).toMatchObject({ peak: 1, visits: 20 });
  });

  test('is served by the command line from any one node', async ({ start, latchwork }) => {
    const [client] = twoClients(start);
    const names = await nameOnEachShard(cluster);
    const run = (command, ...args) =>
      latchwork(command, '--cluster', '--url', cluster.nodes[4].server.url, ...args);
    for (const name of names) await client.getLock(name).lock();

    const listed = await run('list');
    for (const name of names) {
      expect(listed.stdout).toContain(name);
      expect(await run('inspect', name)).toMatchObject({
        code: 0,
        stdout: expect.stringContaining(`${process.pid}`),
      });
      expect(await run('unlock', name, '--yes')).toMatchObject({ code: 0 });
      expect(await client.getLock(name).isLocked()).toBe(false);
    }
    expect(await run('run', names[0], '--', 'echo', 'inside')).toMatchObject({ code: 0, stdout: 'inside\n' });
  });

  test('tells a client that was given one node as a plain address what to do', async ({ start }) => {
    const [name, otherName] = await nameOnEachShard(cluster);
    const client = start.client({ redis: (await cluster.primary(otherName)).server.url });
    const error = await promptly(failureOf(client.getLock(name).lock()));
    expect(error).toMatchObject({ ...UNAVAILABLE, message: expect.stringMatching(/cluster/i) });
  });
});

describe.concurrent('a slot that migrates', () => {
  const LEASE = 3000;

  test('keeps its holds renewed before, between and after its keys move', async ({ start, name }) => {
    const cluster = await deploy(start, startCluster({ replicas: 1 }));
    const [holder, waiter] = [1, 2].map(() => start.client({ redis: cluster.redis, watchdogTimeout: LEASE }));
    const { handOver } = await contend(holder, waiter, `{${name}}`);

    const { moveKeys, finish } = await cluster.beginMigration(name);
    // Whole objects, since one whose keys stay on two nodes for a lease cannot be renewed.
    const early = primitives(`{${name}}`).filter((_, index) => index % 2);
    const isEarly = (key: string) => early.some((each) => key.includes(each.name));
    for (const step of [() => moveKeys(isEarly), () => moveKeys(), finish]) {
      await sleep(LEASE + 200);
      await step();
    }
    await sleep(LEASE + 200);
    await handOver();
  });

  test.for([
    ['stays behind', false],
    ['goes ahead', true],
  ])("keeps a reader whose marker %s through another's release", async ([, ahead], { start, name }) => {
    const cluster = await deploy(start, startCluster());
    const [staying, leaving, writer] = [1, 2, 3].map(() =>
      start.client({ redis: cluster.redis }).getReadWriteLock(name),
    );
    const hold = await staying.readLock().lock();
    const [marker] = await (await cluster.primary(name)).admin.keys('*rwlock_timeout*');
    const other = await leaving.readLock().lock();

    const { moveKeys, finish } = await cluster.beginMigration(name);
    await moveKeys((key) => (key === marker) === ahead);
    await other.unlock();
    await finish();

    expect(await writer.writeLock().tryLock()).toBeNull();
    expect(await writer.readLock().inspect()).toMatchObject({ holders: [{ holdCount: 1 }] });
    await hold.unlock();
    expect(await writer.writeLock().tryLock()).not.toBeNull();
  });

  test('tells a reader whose keys stay apart for a lease, before a writer gets in', async ({
    start,
    name,
  }) => {
    const cluster = await deploy(start, startCluster());
    const [reader, writer] = [1, 2].map(() =>
      start
        .client({ redis: cluster.redis, watchdogTimeout: LEASE })
        .on('lost', () => {})
        .getReadWriteLock(name),
    );
    const { signal } = await reader.readLock().lock();
    const { moveKeys, finish } = await cluster.beginMigration(name);
    await moveKeys((key) => key === name);
    const toldFirst = writer.writeLock().withLock(() => signal.aborted);
    await sleep(LEASE + 200);
    await finish();
    expect(await toldFirst).toBe(true);
  });

  test("does not follow a neighbour's missing key away from a held lock", async ({ start, name }) => {
    const cluster = await deploy(start, startCluster());
    const [holder, rival] = [1, 2].map(() => start.client({ redis: cluster.redis }));
    await holder.getLock(`{${name}}:held`).lock();
    await rival.inspect(name);
    await cluster.beginMigration(name);
    const holds = await Promise.all(
      ['held', 'free'].map((each) => rival.getLock(`{${name}}:${each}`).tryLock()),
    );
    expect(holds.map(Boolean)).toEqual([false, true]);
  });

  test('grants every primitive by the time it has moved', async ({ start, name }) => {
    const cluster = await deploy(start, startCluster());
    const [a, b] = [1, 2].map(() => start.client({ redis: cluster.redis }));
    const { finish } = await cluster.beginMigration(name);
    const granting = forEachPrimitive(`{${name}}`, ({ of }) => of(a).lock());
    await sleep(1000);
    await finish();
    await granting;
    await forEachPrimitive(`{${name}}`, async ({ kind, rivalOf }) =>
      expect(await rivalOf(b).tryLock(), kind).toBeNull(),
    );
  });

  test('never has two holders while it moves back and forth', async ({ start, name }) => {
    const cluster = await deploy(start, startCluster());
    const clients = [1, 2, 3].map(() => start.client({ redis: cluster.redis }));
    let isOver = false;
    const contending = forEachPrimitive(`{${name}}`, async ({ kind, rivalOf }) => {
      const section = criticalSection();
      await times(3, async (index) => {
        while (!isOver) await rivalOf(clients[index]).withLock(() => section.visit(15));
      });
      expect(section.peak, kind).toBe(1);
    });
    for (let round = 0; round < 6; round++) {
      await sleep(300);
      await cluster.migrateSlot(name);
    }
    isOver = true;
    await contending;
  });

  for (const redirection of ['ASK', 'MOVED']) {
    test(`has a grant acknowledged on the node that ${redirection} leads to`, async ({ start, name }) => {
      const cluster = await deploy(start, startCluster({ replicas: 1 }));
      const lock = start.client({ redis: cluster.redis, outageTimeout: 2500 }).getLock(name);
      await lock.withLock(() => {});
      const { target, finish } = await cluster.beginMigration(name);
      if (redirection === 'MOVED') await finish();
      const [replica] = await cluster.replicasOf(target);

      await replica.server.pause();
      const locking = lock.lock();
      expect(await staysPending(locking, 2500)).toBe(true);
      await replica.server.resume();
      await locking;
      expect(await callsOf(target, 'wait')).toBeGreaterThan(0);
    });
  }
});

test('a single address that answers CROSSSLOT serves every primitive', async ({ start, name }) => {
  const server = await start.server({ args: ['--cluster-enabled', 'yes'] });
  const redis = start.raw(server.url);
  await redis.cluster('ADDSLOTS', [...Array(16_384).keys()]);
  await until(async () => (await redis.cluster('INFO')).includes('cluster_state:ok'));
  await expect(redis.mget('a', 'b')).rejects.toThrow('CROSSSLOT');

  for (const each of [name, 'a{b']) {
    await expectEverythingWorks(
      start.client({ redis: server.url }),
      start.client({ redis: server.url }),
      each,
    );
  }
});
