import { LockFactory } from '@verrou/core';
import { RedisStore } from '@verrou/core/drivers/redis';
import type { Redis } from 'ioredis';
import { connectAll } from '../redis.js';
import { LEASE, POLL_INTERVAL, acquireAndRelease } from '../worker/library.js';
import { serve } from '../worker/serve.js';

await serve(({ endpoint, concurrent }) => {
  const store = new RedisStore({ connection: connectAll(endpoint, concurrent)[0] as Redis });
  const factory = new LockFactory(store, { retry: { delay: POLL_INTERVAL } });
  return { cycles: { lock: acquireAndRelease((name) => factory.createLock(name, LEASE)) } };
});
