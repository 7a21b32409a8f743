// A primary that is healthy goes on serving, whatever becomes of its replicas.
import { connect } from 'node:net';
import { describe, expect, vi } from 'vitest';
import { startCluster, startReplicated, startSentinel } from '../../dev/topologies.js';
import { sleep, test, times, until, within } from '../support/index.js';
import { TICK, callsOf, deploy, forEachPrimitive, promptly, warningsOf } from './support.js';

vi.setConfig({ maxConcurrency: 4 });

/** Shorter than every pause below, and than the time for which a receipt would outlast it. */
const OUTAGE_TIMEOUT = 900;
const NODE_TIMEOUT = 7500;

const deployments = { 'a plain address': startReplicated, Sentinel: startSentinel, Cluster: startCluster };
for (const [title, startTopology] of Object.entries(deployments)) {
  describe.concurrent(`on ${title}, no call fails and no hold is lost`, () => {
    const cases = [
      [1, 'freeze'],
      [2, 'crash'],
      ...(title === 'Cluster'
        ? []
        : ([
            [1, 'crash'],
            [2, 'freeze'],
          ] as const)),
    ] as const;
    for (const [replicas, failure] of cases) {
      test(`when one of ${replicas} replicas fails (${failure})`, async ({ start, name }) => {
        const topology = await deploy(start, startTopology({ replicas, failureTimeout: NODE_TIMEOUT }));
        const tagged = `{${name}}`;
        const holder = start.client({ redis: topology.redis, watchdogTimeout: 15_000, outageTimeout: 3000 });
        const client = start.client({ redis: topology.redis, outageTimeout: OUTAGE_TIMEOUT });
        for (const it of [holder, client]) warningsOf(it);
        const holds = await forEachPrimitive(`held:${tagged}`, ({ of }) => of(holder).lock());
        const semaphore = client.getSemaphore(`count:${tagged}`, { permits: 2 });
        await until(() => semaphore.availablePermits().catch(() => 0));
        await semaphore.acquire();

        await topology.failReplica(failure, name);
        await Promise.all([
          forEachPrimitive(tagged, ({ of }) => of(client).withLock(() => {})),
          semaphore.release(),
          client
            .runOnce(`once:${tagged}`, { tick: TICK }, () => {})
            .then(({ ran }) => expect(ran).toBe(true)),
          sleep(1500).then(() => client.getLock(`later:${tagged}`).lock()),
        ]);
        expect(await semaphore.availablePermits()).toBe(2);
        await Promise.all(holds.map((hold) => hold.extend(15_000)));
        expect(holds.filter(({ signal }) => signal.aborted)).toHaveLength(0);
        await promptly(times(5, (index) => client.getLock(`${index}:${tagged}`).withLock(() => {})));
      });
    }
  });
}

describe.concurrent('on Cluster', () => {
  test('each loss of a replica pauses grants for the node timeout', async ({ start, name }) => {
    const topology = await deploy(start, startCluster({ replicas: 2, failureTimeout: 3000 }));
    const lock = start.client({ redis: topology.redis }).getLock(name);
    await lock.withLock(() => {});
    for (const failure of ['crash', 'freeze'] as const) {
      const lostAt = performance.now();
      await topology.failReplica(failure, name);
      await lock.withLock(() => {});
      expect(performance.now() - lostAt, failure).toBeGreaterThanOrEqual(3000);
    }
  });

  test('a replica that is always too slow is left out', async ({ start, name }) => {
    const topology = await deploy(start, startCluster({ replicas: 1, proxied: true, failureTimeout: 4000 }));
    const lock = start.client({ redis: topology.redis, outageTimeout: 2000 }).getLock(name);
    await lock.withLock(() => {});
    await topology.lagReplication(1600, name);
    expect(await lock.withLock(() => 'in')).toBe('in');
  });
});

describe.concurrent('a replication reader that never acknowledges', () => {
  for (const replicas of [0, 1]) {
    test(`costs one WAIT, beside ${replicas} real replicas`, async ({ start, name }) => {
      const topology = await deploy(start, startReplicated({ replicas }));
      const [primary] = topology.nodes;
      // What `redis-cli --replica` does.
      const reader = start.own(connect(primary.port, '127.0.0.1'), (socket) => socket.destroy());
      reader
        .on('error', () => {})
        .resume()
        .write('SYNC\r\n');
      await until(async () => (await primary.onlineReplicas()).length > replicas);

      const client = start.client({ redis: topology.url, outageTimeout: 60_000 });
      const warnings = warningsOf(client);
      await within(
        4000,
        client.runOnce(name, { tick: TICK }, () => {}),
      );
      await primary.admin.config('RESETSTAT');
      for (let round = 0; round < 5; round++)
        await promptly(client.getLock(`lock:${name}`).withLock(() => sleep(300)));
      expect(await callsOf(primary, 'wait')).toBe(5 * replicas);
      expect(warnings).toEqual([]);
    });
  }
});
