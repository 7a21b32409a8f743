import { mkdirSync, rmdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { sleep, test, until } from '../support/index.js';

/** Each starts a refusal of writes, and gives the way to end it. */
const refusals = {
  async OOM(_server, redis) {
    await redis.config('SET', 'maxmemory', '1');
    return () => redis.config('SET', 'maxmemory', '0');
  },
  async MISCONF(server, redis) {
    // A snapshot cannot replace a directory.
    const snapshot = join(server.dir, 'dump.rdb');
    mkdirSync(snapshot);
    await redis.config('SET', 'save', '3600 1');
    await redis.bgsave();
    await until(async () => (await redis.info('persistence')).includes('rdb_last_bgsave_status:err'));
    return () => (rmdirSync(snapshot), redis.save());
  },
  async LOADING(_server, redis) {
    await redis.call('DEBUG', 'POPULATE', '600', 'filler', '2000');
    await redis.config('SET', 'rdbcompression', 'no');
    const reloading = redis.call('DEBUG', 'RELOAD');
    await sleep(100);
    return () => reloading;
  },
};
const SLOW_LOADING =
  '--enable-debug-command yes --key-load-delay 1000 --loading-process-events-interval-bytes 1024';

describe.concurrent('giving back rides out', () => {
  for (const [reply, refuse] of Object.entries(refusals)) {
    test(reply, async ({ start }) => {
      const server = await start.server({ args: reply === 'LOADING' ? SLOW_LOADING.split(' ') : [] });
      const [client, redis, observer] = [
        start.client({ redis: server.url }),
        start.raw(server.url),
        start.raw(server.url),
      ];
      const [semaphore, latch] = [
        client.getSemaphore('pool', { permits: 1 }),
        client.getCountDownLatch('latch'),
      ];
      await Promise.all([semaphore.acquire(), latch.trySetCount(2), observer.ping()]);

      const hold = await client.getLock('lock').lock();
      const end = await refuse(server, redis);
      await expect(observer.set('probe', '1')).rejects.toThrow(reply);
      await Promise.all([hold.unlock(), semaphore.release(), latch.countDown(), sleep(300).then(end)]);
      expect([await semaphore.availablePermits(), await latch.getCount()]).toEqual([1, 1]);
      expect(await redis.exists('lock')).toBe(0);
    });
  }
});
