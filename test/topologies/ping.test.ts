import { describe, expect } from 'vitest';
import { startCluster, startSentinel, toRedisOption } from '../../dev/topologies.js';
import { test, until } from '../support/index.js';
import { deploy, UNAVAILABLE } from './support.js';

const isReady = (client) =>
  client.ping().then(
    () => true,
    () => false,
  );

describe.for([
  ['Sentinel', startSentinel],
  ['Cluster', startCluster],
] as const)('on %s', ([, startTopology]) => {
  test('ping fails while any primary or replica is silent, and list finds every kind', async ({ start }) => {
    const topology = await deploy(start, startTopology({ replicas: 1, failureTimeout: 60_000 }));
    const connect = () => start.client({ redis: toRedisOption(topology.address) }).on('warning', () => {});
    const client = connect();
    await client.ping({ timeout: '10s' });
    for (const { server } of topology.nodes) {
      await server.pause();
      await expect(client.ping({ timeout: 300 })).rejects.toMatchObject(UNAVAILABLE);
      await server.resume();
      await until(() => isReady(client), 20_000);
      expect(await client.getLock(`on-${server.port}`).withLock({ waitTime: 1000 }, () => true)).toBe(true);
    }

    await client.getSemaphore('a').trySetPermits(1);
    await client.getCountDownLatch('b').trySetCount(1);
    await client.getRateLimiter('c').trySetRate(1, '1s');
    await client.runOnce('d', { within: '1m' }, () => {});
    const kinds = {};
    for await (const { name, kind } of connect().list()) kinds[name] = kind;
    expect(kinds).toEqual({ a: 'semaphore', b: 'latch', c: 'limiter', d: 'once' });
    expect(await client.clearRun('d')).toBe(true);
  });
});

test('ping fails, in its own time, during the pause after a restart', async ({ start }) => {
  const server = await start.server();
  const client = start.client({ redis: server.url }).on('warning', () => {});
  await client.ping({ timeout: '10s' });
  await server.restart();
  await expect(client.ping()).rejects.toThrow(/has restarted/);
  await client.ping({ timeout: '20s' });
  expect(await client.getLock('x').tryLock({ waitTime: 1000 })).not.toBeNull();
});
