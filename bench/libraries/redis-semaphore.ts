import type { Redis } from 'ioredis';
import { Mutex, RedlockMutex, Semaphore } from 'redis-semaphore';
import { connectAll } from '../redis.js';
import { LEASE, POLL_INTERVAL, acquireAndRelease } from '../worker/library.js';
import { serve } from '../worker/serve.js';

const options = { lockTimeout: LEASE, acquireTimeout: Infinity, retryInterval: POLL_INTERVAL };

await serve(({ endpoint }) => {
  const servers = connectAll(endpoint, process.argv.includes('--auto-pipelining')) as [Redis, ...Redis[]];
  const [redis] = servers;
  const permit = acquireAndRelease((name, permits) => new Semaphore(redis, name, permits, options));
  return {
    cycles: {
      lock: acquireAndRelease((name) => new Mutex(redis, name, options)),
      red: acquireAndRelease((name) => new RedlockMutex(servers, name, options)),
      permit,
      withPermit: permit,
    },
  };
});
