// Takes permits of one rate limiter, with and without waiting.
import { NAMES, RATE_LIMIT } from '../objects.js';
import type { Flow } from './flow.js';
import type { Tools } from './workloads.js';

export async function takeAtRate(flow: Flow, { client, isFinishing }: Tools): Promise<boolean> {
  // An earlier build has no limiter.
  if (!('getRateLimiter' in client)) return true;
  const limiter = client.getRateLimiter(NAMES.limiter, RATE_LIMIT);
  const permits = flow.random.between(1, 3);
  const waits = isFinishing() || flow.random.percent(30);
  return flow.call({ operation: 'rate', names: [NAMES.limiter], delta: -permits }, async () => {
    if (!waits) return (await limiter.consume(permits)).allowed;
    const waitTime = flow.random.between(100, 1500);
    flow.note({ waitTime });
    return limiter.tryAcquire(permits, { waitTime });
  });
}
