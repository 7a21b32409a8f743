// The side keys of semaphores and latches, where keys have slots and writes need replicas.
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { startCluster, startSentinel } from '../../dev/topologies.js';
import { sleep, staysPending, test, until } from '../support/index.js';

const DEPLOYMENTS = { Sentinel: () => startSentinel(), Cluster: () => startCluster() };
const NAMES = ['plain-NAME', 'tagged{NAME}', 'stray{NAME'];

describe.for(Object.keys(DEPLOYMENTS))('on %s', (deployment) => {
  let servers;
  beforeAll(async () => void (servers = await DEPLOYMENTS[deployment]()));
  afterAll(() => servers.stop());

  test.concurrent.for(NAMES)('the latch %s counts ids, fails and opens', async (pattern, { start, name }) => {
    const latch = start.client({ redis: servers.redis }).getCountDownLatch(pattern.replace('NAME', name));
    for (const ending of ['fail', 'countDown']) {
      expect(await latch.trySetCount(2, { expiresIn: '1m' })).toBe(true);
      const outcome = latch.await().catch((error) => error.code);
      await Promise.all([latch.countDown('a'), latch.countDown('a')]);
      expect(await staysPending(outcome)).toBe(true);
      await latch[ending]('b');
      expect(await outcome).toBe(ending === 'fail' ? 'LATCH_BROKEN' : true);
    }
  });

  test.concurrent.for(NAMES)(
    'the semaphore %s is resized, kept by holders, and expires',
    async (pattern, { start, name }) => {
      const open = (options?) =>
        start
          .client({ redis: servers.redis, watchdogTimeout: 3000 })
          .getPermitExpirableSemaphore(pattern.replace('NAME', name), options);
      const [semaphore, other] = [open({ permits: 2, expiresIn: 500 }), open()];
      const [first, second] = await semaphore.acquire(2);
      expect(await open({ permits: 3 }).getPermits()).toBe(3);
      await sleep(4000);
      expect([first.signal.aborted, await other.availablePermits()]).toEqual([false, 1]);
      expect(await other.updateLeaseTime(second.id, '1m')).toBe(true);
      expect(await other.getLeaseTime(second.id)).toBeGreaterThan(30_000);
      await other.release(second.id);
      await first.release();
      await until(async () => (await other.getPermits()) === 0);
    },
  );
});
