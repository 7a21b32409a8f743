import { setTimeout as sleep } from 'node:timers/promises';
import Redlock from 'redlock';
import { connectAll } from '../redis.js';
import { type Cycle, LEASE, POLL_INTERVAL, members } from '../worker/library.js';
import { serve } from '../worker/serve.js';

await serve(({ endpoint, concurrent }) => {
  const redlock = new Redlock(connectAll(endpoint, concurrent), {
    retryCount: -1,
    retryDelay: POLL_INTERVAL,
    retryJitter: POLL_INTERVAL / 2,
  });

  /** Its own retries keep their minority of votes, so a split lasts a whole lease. A new call gives them back. */
  async function acquireMajority(name: string): ReturnType<Redlock['acquire']> {
    for (;;) {
      const lock = await redlock.acquire([name], LEASE, { retryCount: 0 }).catch(() => undefined);
      if (lock) return lock;
      await sleep(POLL_INTERVAL * (0.5 + Math.random()));
    }
  }

  const cycleOf =
    (acquire: typeof acquireMajority): Cycle =>
    async (name, body) => {
      const lock = await acquire(name);
      await body();
      await lock.release();
    };

  return {
    cycles: {
      lock: cycleOf((name) => redlock.acquire([name], LEASE)),
      multi: cycleOf((name) => redlock.acquire(members(name), LEASE)),
      red: cycleOf(acquireMajority),
    },
  };
});
