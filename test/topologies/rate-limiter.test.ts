import { readFileSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { startCluster, startSentinel } from '../../dev/topologies.js';
import { sleep, staysPending, test, times, until } from '../support/index.js';
import { QUICK_FAILOVER, deploy, promptly, warningsOf } from './support.js';

async function expectEveryCallWorks(client, name) {
  const limiter = client.getRateLimiter(name, { rate: 2, per: 100 });
  await promptly(times(5, () => limiter.acquire()));
  await limiter.setRate(1, '1h');
  expect(await limiter.trySetRate(9, '1h')).toBe(false);
  await limiter.consume();
  expect(await limiter.tryAcquire(1, { waitTime: 50 })).toBe(false);
  const waiting = limiter.acquire();
  expect(await staysPending(waiting)).toBe(true);
  await limiter.setRate(10, '1h');
  await promptly(waiting);
  expect(await limiter.delete()).toBe(true);
}

describe('a rate limiter', () => {
  for (const [title, startTopology] of Object.entries({ Sentinel: startSentinel, Cluster: startCluster })) {
    test(`on ${title} works, and counts each grant once through a failover`, async ({ start, name }) => {
      const topology = await deploy(start, startTopology(QUICK_FAILOVER));
      const client = start.client({ redis: topology.redis, outageTimeout: 60_000 });
      for (const each of ['plain', '{tag}:x', 'a{b', 'a}b']) await expectEveryCallWorks(client, each);

      const limiter = client.getRateLimiter(name, { rate: 1_000_000, per: '1h' });
      let [granted, isOver] = [0, false];
      const granting = times(4, async () => {
        for (; !isOver; await sleep(20)) await limiter.acquire().then(() => granted++);
      });
      const moreGrants = (count = granted) => until(() => granted > count + 8, 40_000);
      await topology.lagReplication(300, name);
      await moreGrants();
      await topology.depose('crash', name);
      await moreGrants();
      isOver = true;
      await granting;
      expect(await limiter.availablePermits()).toBe(1_000_000 - granted);
    });
  }

  test('needs only the rights that the docs give', async ({ start }) => {
    const server = await start.server();
    const [, rights] = /^ACL SETUSER (.*)$/m.exec(readFileSync('docs/operations.md', 'utf8'));
    const admin = start.raw(server.url);
    // Older servers do not know that subcommand.
    await admin.acl('SETUSER', ...rights.replace('+client|setinfo', '+client').split(' '));
    const redis = `redis://latchwork:PASSWORD@127.0.0.1:${server.port}`;
    const client = start.client({ redis, keyPrefix: 'locks:' });
    const warnings = warningsOf(client);
    await expectEveryCallWorks(client, 'x');
    expect(warnings).toEqual([]);
  });
});
