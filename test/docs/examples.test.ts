import { describe, expect } from 'vitest';
import { freePort } from '../../dev/redis-server.js';
import { test, until } from '../support/index.js';

const file = (path) => new URL(`../../${path}/main.ts`, import.meta.url);

async function outputOf(start, path, REDIS_URL) {
  const child = start.child(file(path), { env: { REDIS_URL } });
  expect(await child.exited, child.output).toEqual({ code: 0, signal: null });
  return child.output;
}

const EXAMPLES = {
  'flash-sale': [': 5 x 201, 45 x 410\n', 'Stock left: 0\n'],
  'duplicate-submissions': [': 3 x 201, 97 x 409\n', ': 1 x order-0, 1 x order-1, 1 x order-2\n'],
  payments: [
    /Responses: 51 x 201 {"receipt":1,"paidAt":"[^"]+"}\n/,
    'amount: 422 ',
    'Charges: 1 x order-7 25 EUR\n',
  ],
  bullmq: [
    ': 1 x 202, 19 x 409\nalice: attempt 1 adopted the lock\nAfter the job: 202\nalice: attempt 2 locked afresh\n',
  ],
  cron: [/^(Tick \S+\.000Z: 1 ran, 3 skipped\n){3}$/],
  'leader-election': [
    /^pod-\d leads, and gets SIGTERM\npod-\d leads after \d+ ms, and gets SIGKILL\npod-\d leads after/,
    'Work was done under 3 tokens, in rising order\n',
  ],
  'rate-limit': [': 5 x 200, 25 x 429\n', /Try again in \d+ s\n/, /: 30 x 202, in [1-9]/],
  prize: [': 1 x 200, 19 x 409\n', /Winners: user-\d+\n/],
  transfers: [': 100 x 200\n', 'checking 900, savings 1100\n'],
  nestjs: [
    'seat 1: 1 x 201, 4 x 410\n',
    '410 {"reason":"Seat taken","seat":"1"}\n',
    'Ticket requests: 1 x 201, 4 x 409\n',
    'SIGTERM during a booking: 201, seat 2 went to last-user\n',
    'Locks left behind: 0\n',
  ],
  metrics: [
    'latchwork_wait_seconds_count{kind="lock",outcome="acquired"} 11\n',
    'latchwork_hold_seconds_count{kind="lock"} 10\n',
    'latchwork_lost_total{kind="lock"} 1\n',
  ],
};

describe('examples', { timeout: 90_000 }, () => {
  test.concurrent(
    'the demo starts its own server, oversells, sells exactly and survives a crash',
    async ({ start }) => {
      const output = await outputOf(start, 'demo', '');
      expect(output).toMatch(/Without the lock: \d+ sold, oversold by [1-9]/);
      expect(output).toMatch(/With the lock: +10 sold, exact/);
      expect(output).toMatch(/Process (\d+) has waited .*\n.* killed .*\n +Process \1 takes over/);
    },
  );

  // One after another: each starts several processes, and the cron example needs its seconds.
  test.concurrent("each does what it says on a given Redis, and spares others' keys", async ({ start }) => {
    const server = await start.server();
    const redis = start.raw(server.url);
    await redis.mset('stock', 'theirs', 'orders', 'theirs');
    for (const [example, expectations] of Object.entries(EXAMPLES)) {
      const output = await outputOf(start, `examples/${example}`, server.url);
      for (const expected of expectations) expect(output, example).toMatch(expected);
      // The record of a process that an example has killed expires by itself.
      const keys = (await redis.keys('*')).filter((key) => !key.startsWith('latchwork_client:'));
      expect(keys.sort(), example).toEqual(['orders', 'stock']);
    }
    expect(await redis.mget('stock', 'orders')).toEqual(['theirs', 'theirs']);
  });

  test.concurrent('an interrupted demo leaves no key on a given Redis', async ({ start, server, redis }) => {
    const demo = start.child(file('demo'), { env: { REDIS_URL: server.url } });
    await until(() => redis.dbsize(), 60_000);
    expect(await demo.kill('SIGINT'), demo.output).toEqual({ code: 130, signal: null });
    expect(await redis.keys('*')).toEqual([]);
  });

  test.concurrent('the demo says what to do when REDIS_URL is unreachable', async ({ start }) => {
    const demo = start.child(file('demo'), { env: { REDIS_URL: `redis://127.0.0.1:${await freePort()}` } });
    expect((await demo.exited).code).toBe(1);
    expect(demo.output).toContain('Unset it');
  });
});
