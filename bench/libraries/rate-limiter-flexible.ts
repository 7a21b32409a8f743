import { RateLimiterRedis } from 'rate-limiter-flexible';
import { RATE_LIMIT } from '../protocol.js';
import { connectAll } from '../redis.js';
import { serve } from '../worker/serve.js';

await serve(({ endpoint }) => {
  const [storeClient] = connectAll(endpoint, true);
  const limiter = new RateLimiterRedis({
    storeClient,
    points: RATE_LIMIT.rate,
    duration: RATE_LIMIT.per / 1000,
  });
  return { cycles: { consume: (name) => limiter.consume(name) } };
});
