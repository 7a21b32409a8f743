import { setMaxListeners } from 'node:events';
import { Redisson } from 'node-redisson';
import { addresses } from '../redis.js';
import { lockAndUnlock } from '../worker/library.js';
import { serve } from '../worker/serve.js';

setMaxListeners(0); // It adds a listener for each waiter.

await serve(({ endpoint, concurrent }) => {
  const options = { ...addresses(endpoint)[0], enableAutoPipelining: concurrent };
  const redisson = new Redisson({ redis: { options } });
  return { cycles: { lock: lockAndUnlock((name) => redisson.getLock(name)) } };
});
