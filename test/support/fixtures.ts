// Vitest's `test`, with a Redis server per file and resources that end with each test, concurrent ones too.
import { Redis } from 'ioredis';
import { createClient } from 'latchwork';
import { test as base } from 'vitest';
import { type ChildOptions, startChild } from '../../dev/child.js';
import { startProxy } from '../../dev/proxy.js';
import { type RedisServer, type RedisServerOptions, startRedis } from '../../dev/redis-server.js';
import { uniqueName } from './helpers.js';

export type Client = ReturnType<typeof createClient>;
export type ClientOptions = NonNullable<Parameters<typeof createClient>[0]>;

/** A plain ioredis connection that rides out restarts in silence. */
export const connectRaw = (url: string): Redis => new Redis(url).on('error', () => {});

/** Starts things for one test. `dispose` ends them, newest first. */
export class Resources {
  private readonly cleanups: (() => unknown)[] = [];

  own<T>(resource: T, cleanup: (resource: T) => unknown): T {
    this.cleanups.push(() => cleanup(resource));
    return resource;
  }

  client(options: ClientOptions & Required<Pick<ClientOptions, 'redis'>>): Client {
    const client = this.own(createClient(options), (client) => client.close({ grace: 0 }));
    // Tests lose locks on purpose. Without a listener each loss would print a process warning.
    client.on('lost', () => {});
    return client;
  }

  raw(url: string): Redis {
    return this.own(connectRaw(url), (redis) => redis.disconnect());
  }

  async server(options?: RedisServerOptions) {
    return this.own(await startRedis(options), (server) => server.stop());
  }

  async proxy(targetPort: number) {
    return this.own(await startProxy(targetPort), (proxy) => proxy.stop());
  }

  child<Message>(file: string | URL, options?: ChildOptions) {
    return this.own(startChild<Message>(file, options), (child) => child.kill());
  }

  async dispose(): Promise<void> {
    const errors: unknown[] = [];
    for (const cleanup of this.cleanups.splice(0).reverse()) {
      try {
        await cleanup();
      } catch (error) {
        errors.push(error);
      }
    }
    if (errors.length > 0) throw errors[0];
  }
}

interface Fixtures {
  server: RedisServer;
  start: Resources;
  name: string;
  redis: Redis;
  connect: (options?: ClientOptions) => Client;
  client: Client;
  proxy: Awaited<ReturnType<typeof startProxy>>;
}

/* eslint-disable no-empty-pattern -- Vitest reads a fixture's dependencies from its first parameter. */
export const test = base.extend<Fixtures>({
  server: [
    async ({}, use) => {
      const server = await startRedis();
      await use(server);
      await server.stop();
    },
    { scope: 'file' },
  ],
  start: async ({}, use) => {
    const resources = new Resources();
    await use(resources);
    await resources.dispose();
  },
  name: ({ task }, use) => {
    // A test's context is a function, whose own `name` is read-only.
    Object.defineProperty(task.context, 'name', { writable: true });
    return use(uniqueName());
  },
  redis: ({ start, server }, use) => use(start.raw(server.url)),
  connect: ({ start, server }, use) => use((options) => start.client({ redis: server.url, ...options })),
  client: ({ connect }, use) => use(connect()),
  proxy: async ({ start, server }, use) => use(await start.proxy(server.port)),
});
