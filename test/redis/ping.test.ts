import { ClientClosedError, RedisUnavailableError } from 'latchwork';
import { describe, expect } from 'vitest';
import { freePort } from '../../dev/redis-server.js';
import { test } from '../support/index.js';

describe.concurrent('ping', () => {
  test('resolves on a healthy server, and fails from the start of a close', async ({ client, name }) => {
    await expect(client.ping()).resolves.toBeUndefined();
    const hold = await client.getLock(name).lock();
    const closing = client.close();
    await expect(client.ping()).rejects.toThrow(ClientClosedError);
    await hold.unlock();
    await closing;
  });

  test('says why it failed', async ({ start }) => {
    const client = start.client({ redis: `redis://127.0.0.1:${await freePort()}` });
    await expect(client.ping({ timeout: 300 })).rejects.toThrow(/unavailable.*ECONNREFUSED/);
  });

  test('fails on a server that answers but would grant nothing', async ({ start }) => {
    const { url } = await start.server();
    const [client, redis] = [start.client({ redis: url }), start.raw(url)];
    await redis.config('SET', 'maxmemory', '1');
    await expect(client.ping()).rejects.toThrow(/OOM/);
    await redis.config('SET', 'maxmemory', '0');
    await client.ping();
    const demanding = start.client({ redis: url, replicaAck: 1 });
    await expect(demanding.ping({ timeout: 200 })).rejects.toThrow(RedisUnavailableError);
  });

  test('refuses bad options', async ({ client }) => {
    await expect(client.ping({ timeout: -1 })).rejects.toThrow(RangeError);
    await expect(client.ping({ waitTime: 1 } as never)).rejects.toThrow(TypeError);
  });
});
