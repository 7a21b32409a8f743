// One server of a deployment, with a connection for steering it.
import { Redis } from 'ioredis';
import pRetry from 'p-retry';
import { type FaultProxy, startProxy } from '../proxy.js';
import { type RedisServer, freePort, startRedis } from '../redis-server.js';

export const HOST = '127.0.0.1';

/** Repeats `check` until it stops throwing. */
export function eventually<T>(check: () => T | Promise<T>, timeout = 60_000): Promise<T> {
  return pRetry(check, { retries: Infinity, factor: 1, minTimeout: 50, maxRetryTime: timeout });
}

export class RedisNode {
  readonly admin: Redis;

  private constructor(
    readonly server: RedisServer,
    /** Carries what other servers send to this one, replication included. */
    readonly peerProxy?: FaultProxy,
  ) {
    this.admin = new Redis(server.url, {
      protocol: 2,
      retryStrategy: () => 100,
      maxRetriesPerRequest: 3,
    }).on('error', () => {});
  }

  static async start(
    configure: (ports: { port: number; announcedPort: number }) => string[],
    { proxied = false, args = [] as string[] } = {},
  ): Promise<RedisNode> {
    const attempt = async (): Promise<RedisNode> => {
      const port = await freePort();
      const proxy = proxied ? await startProxy(port) : undefined;
      const config = configure({ port, announcedPort: proxy?.port ?? port }).join('\n');
      try {
        return new RedisNode(await startRedis({ port, config, args }), proxy);
      } catch (error) {
        await proxy?.stop();
        throw error;
      }
    };
    // Another process may take the port first.
    return pRetry(attempt, { retries: 2, minTimeout: 0 });
  }

  get port(): number {
    return this.server.port;
  }

  /** The port that other servers know this one by. */
  get announcedPort(): number {
    return this.peerProxy?.port ?? this.port;
  }

  async isPrimary(): Promise<boolean> {
    return (await this.admin.info('replication')).includes('role:master');
  }

  /** The announced ports of the replicas that have finished their first synchronization. */
  async onlineReplicas(): Promise<number[]> {
    const info = await this.admin.info('replication');
    return [...info.matchAll(/port=(\d+),state=online/g)].map(([, port]) => Number(port));
  }

  async follow(primary: RedisNode): Promise<void> {
    await this.admin.replicaof(HOST, primary.announcedPort);
  }

  async stop(): Promise<void> {
    this.admin.disconnect();
    await Promise.all([this.server.stop(), this.peerProxy?.stop()]);
  }
}
