import { describe, expect } from 'vitest';
import { startCluster, startReplicated, startSentinel } from '../../dev/topologies.js';
import { sleep, staysPending, test, times, until } from '../support/index.js';
import { QUICK_FAILOVER, UNAVAILABLE, contend, deploy, failureOf, promptly } from './support.js';

const FAILURES = ['crash', 'freeze', 'isolate', 'manual'] as const;
/** Outlasts an election that has to be repeated. */
const LEASE = 21_000;
const PATIENT = { watchdogTimeout: LEASE, outageTimeout: 60_000 };

for (const [title, startTopology] of Object.entries({ Sentinel: startSentinel, Cluster: startCluster })) {
  describe.concurrent(`a failover on ${title}`, () => {
    for (const failure of FAILURES) {
      test(`${failure}: holds survive and are renewed, and waiters wake`, async ({ start, name }) => {
        const topology = await deploy(start, startTopology(QUICK_FAILOVER));
        const [holder, waiter] = [1, 2].map(() => start.client({ redis: topology.redis, ...PATIENT }));
        // The tag puts every primitive on the shard that fails.
        const { handOver } = await contend(holder, waiter, `{${name}}`);

        const { promoted, rejoin } = await topology.depose(failure, name);
        await rejoin();
        for (let renewal = 0; renewal < 2; renewal++) {
          const timeLeft = () => promoted.admin.pttl(`lock:{${name}}`);
          await until(async () => (await timeLeft()) < LEASE - 1500);
          await until(async () => (await timeLeft()) > LEASE - 1000, LEASE);
        }
        await handOver();
      });

      test(`${failure}: the new primary has every grant that was reported`, async ({ start, name }) => {
        const topology = await deploy(start, startTopology(QUICK_FAILOVER));
        const client = start.client({ redis: topology.redis, ...PATIENT });
        const granted: string[] = [];
        let isOver = false;
        const granting = times(4, async (flow) => {
          for (let index = 0; !isOver; index++) {
            const key = `{${name}}:${flow}:${index}`;
            await client.getLock(key).lock({ leaseTime: '5m' });
            granted.push(key);
            await sleep(20);
          }
        });
        const moreGrants = (count = granted.length) => until(() => granted.length > count + 8, 30_000);

        await moreGrants();
        if (failure !== 'manual') await topology.lagReplication(300, name);
        await moreGrants();
        const { promoted, rejoin } = await topology.depose(failure, name);
        await moreGrants();
        await rejoin();
        isOver = true;
        await granting;
        expect(await promoted.admin.exists(granted)).toBe(granted.length);
      });
    }
  });
}

describe.concurrent('a primary that has lost its last replica', () => {
  test('grants nothing while it is cut off from the sentinels, nor once it is deposed', async ({
    start,
    name,
  }) => {
    const topology = await deploy(start, startSentinel(QUICK_FAILOVER));
    const route = await topology.route();
    const client = start.client({ redis: route.redis, outageTimeout: 1500 });
    const lock = client.getLock(name);
    await lock.withLock(() => {});

    // The client is on the primary's side of the partition.
    const primary = await topology.primary();
    for (const node of topology.sentinels) route.proxyOf(node).cut();
    primary.peerProxy.cut();
    await until(async () => (await primary.onlineReplicas()).length === 0);
    do expect(await failureOf(lock.tryLock({ waitTime: 0 }))).toMatchObject(UNAVAILABLE);
    while ((await topology.primary()) === primary);

    await start.client({ redis: topology.redis }).getLock(name).lock();
    for (let round = 0; round < 2; round++)
      expect(await failureOf(lock.tryLock({ waitTime: 0 }))).toMatchObject(UNAVAILABLE);
    for (const proxy of route.proxies) proxy.heal();
    await until(async () => (await lock.tryLock({ waitTime: 0 }).catch(() => 'unavailable')) === null);
  });

  test('grants nothing that is lost to a client that connects during the partition', async ({
    start,
    name,
  }) => {
    const topology = await deploy(start, startSentinel({ ...QUICK_FAILOVER, failureTimeout: 3000 }));
    const primary = await topology.primary();
    primary.peerProxy.cut();
    await until(async () => (await primary.onlineReplicas()).length === 0);

    await start
      .client({ redis: topology.redis, ...PATIENT })
      .getLock(name)
      .lock();
    const successor = topology.nodes.find((node) => node !== primary);
    expect(await successor.admin.exists(name)).toBe(1);
  });

  test('grants nothing on the strength of what the sentinels said long ago', async ({ start, name }) => {
    const topology = await deploy(start, startSentinel(QUICK_FAILOVER));
    const route = await topology.route();
    const lock = start.client({ redis: route.redis }).getLock(name);
    await topology.nodes[1].server.kill();
    await lock.withLock({ waitTime: 9000 }, () => {});

    for (const node of topology.sentinels) route.proxyOf(node).blackHole();
    await sleep(2500);
    expect(await failureOf(lock.tryLock({ waitTime: 0 }))).toMatchObject(UNAVAILABLE);
  });

  test('grants again when the sentinels still name it', async ({ start, name }) => {
    const topology = await deploy(start, startSentinel());
    const lock = start.client({ redis: topology.redis }).getLock(name);
    await lock.withLock(() => {});
    await topology.nodes[1].server.kill();
    await lock.lock({ waitTime: 9000 });
    expect(await topology.nodes[0].admin.exists(name)).toBe(1);
  });

  test('grants again on Cluster when the node timeout has passed', async ({ start, name }) => {
    const topology = await deploy(start, startCluster({ replicas: 1, failureTimeout: 3000 }));
    const lock = start.client({ redis: topology.redis, ...PATIENT }).getLock(name);
    await lock.withLock(() => {});
    const [replica] = await topology.replicasOf(await topology.primary(name));
    const lostAt = performance.now();
    await replica.server.kill();
    await lock.lock({ waitTime: 20_000 });
    expect(performance.now() - lostAt).toBeGreaterThanOrEqual(3000);
  });
});

describe.concurrent('a latch that a stale primary does not know', () => {
  test('does not open on a deposed primary that has yet to miss its replica', async ({ start, name }) => {
    const topology = await deploy(start, startSentinel(QUICK_FAILOVER));
    const route = await topology.route();
    const latch = start.client({ redis: route.redis, outageTimeout: 1500 }).getCountDownLatch(name);
    expect(await latch.await()).toBe(true);

    for (const node of topology.sentinels) route.proxyOf(node).blackHole();
    await topology.depose('isolate');
    await start
      .client({ redis: topology.redis, ...PATIENT })
      .getCountDownLatch(name)
      .trySetCount(1);
    expect(await failureOf(latch.await({ waitTime: 2500 }))).toMatchObject(UNAVAILABLE);
  });

  test('does not open on a primary that came back empty and is being replaced', async ({ start, name }) => {
    const topology = await deploy(start, startSentinel(QUICK_FAILOVER));
    const latch = start.client({ redis: topology.redis, ...PATIENT }).getCountDownLatch(name);
    await latch.trySetCount(1);
    const primary = await topology.primary();
    primary.peerProxy.cut();
    await primary.server.restart();

    const opened = latch.await();
    await until(async () => (await topology.primary()) !== primary, 30_000);
    expect(await staysPending(opened, 500)).toBe(true);
    await latch.countDown();
    expect(await opened).toBe(true);
  });
});

test('Sentinel works with one sentinel dead and another frozen', async ({ start, name }) => {
  const topology = await deploy(start, startSentinel());
  await topology.sentinels[0].server.kill();
  await topology.sentinels[1].server.pause();
  await promptly(start.client({ redis: topology.redis }).getLock(name).lock());
  expect(await topology.nodes[0].admin.exists(name)).toBe(1);
});

describe.concurrent('an address that moves to a promoted replica, while open sockets stay', () => {
  const discoveries = {
    'a renewal': (hold) => hold.extend('1m'),
    'the loss of the replica': () => sleep(1100),
  };
  for (const [title, discover] of Object.entries(discoveries)) {
    test(`is followed after ${title}`, async ({ start, name }) => {
      const [primary, replica] = (await deploy(start, startReplicated())).nodes;
      const address = await start.proxy(primary.port);
      const [early, late] = [1, 2].map(() => start.client({ redis: address.url, outageTimeout: 3000 }));
      const hold = await early.getLock(`${name}:other`).lock();

      await replica.admin.replicaof('NO', 'ONE');
      address.targetPort = replica.port;
      await late.getLock(name).lock();
      await discover(hold);
      expect(await early.getLock(name).tryLock({ waitTime: 4000 })).toBeNull();
    });
  }

  test('gets no grant when it leads back to the deposed primary', async ({ start, name }) => {
    const [primary, replica] = (await deploy(start, startReplicated())).nodes;
    const address = await start.proxy(primary.port);
    const lock = start.client({ redis: address.url }).getLock(name);
    await lock.withLock(() => {});
    const moveTo = ({ port }) => {
      address.targetPort = port;
      address.cut();
      address.heal();
    };

    await replica.admin.replicaof('NO', 'ONE');
    moveTo(replica);
    await lock.withLock(() => {});
    moveTo(primary);
    expect(await failureOf(lock.tryLock({ waitTime: 0 }))).toMatchObject(UNAVAILABLE);
  });
});

test("Sentinel's failover detector comes back after its socket is closed", async ({ start, name }) => {
  const topology = await deploy(start, startSentinel());
  await start.client({ redis: topology.redis }).inspect(name);
  const detectorsOf = async ({ admin }) =>
    (await admin.client('LIST', 'TYPE', 'pubsub')).match(/^id=/gm)?.length;
  for (const sentinel of topology.sentinels) {
    await until(() => detectorsOf(sentinel));
    await sentinel.admin.client('KILL', 'TYPE', 'pubsub');
  }
  for (const sentinel of topology.sentinels) expect(await until(() => detectorsOf(sentinel))).toBe(1);
});
