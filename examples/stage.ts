// What the examples and the demo run on: a Redis, a key prefix of their own, and real processes.
import { randomUUID } from 'node:crypto';
import { Redis } from 'ioredis';
import { type Child, startChild } from '../dev/child.js';
import { startRedis } from '../dev/redis-server.js';

export interface Stage {
  /** For the application's own data. It puts the prefix before every key. */
  redis: Redis;
  /** Starts a process with REDIS_URL and KEY_PREFIX in its environment. */
  start<Message>(file: URL, env?: NodeJS.ProcessEnv): Child<Message>;
}

/** Uses REDIS_URL, or else a server of its own. Afterwards, and on Ctrl-C, it leaves no process or key. */
export async function onStage(play: (stage: Stage) => Promise<void>): Promise<void> {
  const server = process.env.REDIS_URL ? undefined : await startRedis();
  const url = server?.url ?? process.env.REDIS_URL!;
  const keyPrefix = `latchwork-example-${randomUUID()}:`;
  const redis = await connect(url, keyPrefix);
  const children: Child<unknown>[] = [];
  const interrupted = new Promise<void>((resolve) =>
    process.on('SIGINT', () => {
      process.exitCode = 130;
      resolve();
    }),
  );
  const start = <Message>(file: URL, env?: NodeJS.ProcessEnv): Child<Message> => {
    const child = startChild<Message>(file, { env: { REDIS_URL: url, KEY_PREFIX: keyPrefix, ...env } });
    children.push(child);
    return child;
  };
  try {
    await Promise.race([play({ redis, start }), interrupted]);
  } finally {
    await Promise.all(children.map((child) => child.kill()));
    redis.disconnect();
    await (server ? server.stop() : deleteKeys(url, keyPrefix));
  }
}

async function connect(url: string, keyPrefix = ''): Promise<Redis> {
  const redis = new Redis(url, { keyPrefix, lazyConnect: true, retryStrategy: null });
  redis.on('error', (error: Error) => console.error(`Redis: ${error.message}`));
  await redis.connect().catch(() => {
    console.error('Cannot use REDIS_URL. Unset it, and a temporary server is started.');
    process.exit(1);
  });
  return redis;
}

async function deleteKeys(url: string, keyPrefix: string): Promise<void> {
  const redis = await connect(url);
  // A lock's side keys have its name in their middle.
  for await (const keys of redis.scanStream({ match: `*${keyPrefix}*`, count: 1000 })) {
    if (keys.length > 0) await redis.del(keys);
  }
  redis.disconnect();
}

export function times<T>(count: number, each: (index: number) => T): Promise<Awaited<T>[]> {
  return Promise.all(Array.from({ length: count }, (_, index) => each(index)));
}

/** How often each value occurs, as in "5 x 201, 45 x 410". */
export function tally(values: (string | number)[]): string {
  const distinct = [...new Set(values)].sort();
  return distinct.map((value) => `${values.filter((other) => other === value).length} x ${value}`).join(', ');
}

export async function post(url: string, headers?: Record<string, string>): Promise<number> {
  const response = await fetch(url, { method: 'POST', headers });
  await response.arrayBuffer();
  return response.status;
}
