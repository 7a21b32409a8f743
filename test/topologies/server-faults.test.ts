// The faults that other tests and the chaos run rely on, seen with plain Redis clients.
import { Redis } from 'ioredis';
import { describe, expect } from 'vitest';
import { eventually, startCluster, startReplicated, startSentinel } from '../../dev/topologies.js';
import { sleep, staysPending, test } from '../support/index.js';

const TWO_REPLICAS = { replicas: 2, proxied: true, failureTimeout: 2000 };
const STARTERS = { 'a plain address': startReplicated, Sentinel: startSentinel, Cluster: startCluster };

const connect = (start, route, node) =>
  start.own(
    new Redis(route.proxyOf(node).url, { protocol: 2, retryStrategy: null }).on('error', () => {}),
    (redis) => redis.disconnect(),
  );

describe.concurrent('the faults of servers', () => {
  for (const [title, startTopology] of Object.entries(STARTERS)) {
    test(`on ${title}`, async ({ start, name }) => {
      const topology = start.own(await startTopology(TWO_REPLICAS), (it) => it.stop());
      const [near, far] = [await topology.route(), await topology.route()];

      const { primary, replicas, successor, replaced, heal } = await topology.partition([near], name);
      const insider = connect(start, near, primary);
      await insider.set(name, 'cut off');
      await eventually(async () => expect(await replicas[0].admin.dbsize()).toBe(1));
      expect(await insider.wait(2, 200)).toBe(1);
      for (const redis of [connect(start, near, successor), connect(start, far, primary)]) {
        expect(
          await staysPending(
            redis.ping().catch(() => {}),
            200,
          ),
        ).toBe(true);
      }
      await replaced();
      expect([await primary.isPrimary(), await successor.isPrimary()]).toEqual([true, true]);
      await eventually(async () => expect(await connect(start, far, successor).get(name)).toBeNull());
      await heal();
      expect(await topology.primary(name)).toBe(successor);
      // A replica is listed as online once its copy has been sent, which is before it has loaded it.
      await eventually(async () => expect(await primary.admin.dbsize()).toBe(0));

      const acknowledgements = async () => {
        await eventually(() => successor.admin.set(name, 'written'));
        return successor.admin.wait(2, 1500);
      };
      const frozen = await topology.failReplica('freeze', name);
      expect(await acknowledgements()).toBe(1);
      const killed = await topology.failReplica('crash', name);
      expect(await acknowledgements()).toBe(0);
      await frozen.rejoin();
      await killed.rejoin();
      expect(await acknowledgements()).toBe(2);

      await topology.restartEmpty(successor);
      await topology.whole();
      expect(await topology.primary(name)).toBe(successor);
      await eventually(async () => expect(await primary.admin.dbsize()).toBe(0));

      await topology.failover('crash', name);
      expect(await topology.primary(name)).not.toBe(successor);
    });
  }

  test('a restart can leave the sockets of clients open', async ({ start, name }) => {
    const topology = start.own(await startReplicated({ replicas: 0 }), (it) => it.stop());
    const [route, node] = [await topology.route(), await topology.primary()];
    const afterRestart = async (sockets) => {
      const redis = connect(start, route, node);
      await redis.set(name, 'written');
      await topology.restartEmpty(node, sockets);
      await sleep(200);
      expect(redis.status).toBe('ready');
      return redis;
    };

    expect(await (await afterRestart('reconnected')).get(name)).toBeNull();
    await expect((await afterRestart('half-open')).get(name)).rejects.toThrow('closed');
    const reply = (await afterRestart('silent')).get(name).catch(() => {});
    expect(await staysPending(reply, 300)).toBe(true);
  });
});
