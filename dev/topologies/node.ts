// One server of a deployment, with a connection for steering it.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import pRetry from 'p-retry';
import { type FaultProxy, startProxy } from '../proxy.js';
import { CLUSTER_BUS_OFFSET, type RedisServer, freePort, startRedis } from '../redis-server.js';

export const HOST = '127.0.0.1';

/** Repeats `check` until it stops throwing. */
export function eventually<T>(check: () => T | Promise<T>, timeout = 60_000): Promise<T> {
  return pRetry(check, { retries: Infinity, factor: 1, minTimeout: 50, maxRetryTime: timeout });
}

export interface Ports {
  port: number;
  announcedPort: number;
  announcedBusPort: number;
}

export class RedisNode {
  readonly admin: Redis;

  private constructor(
    readonly server: RedisServer,
    /** Carries what other servers send to this one, replication included. */
    readonly peerProxy?: FaultProxy,
    /** Carries the Cluster bus connections that other servers make to this one. */
    readonly busProxy?: FaultProxy,
  ) {
    this.admin = new Redis(server.url, {
      protocol: 2,
      retryStrategy: () => 100,
      maxRetriesPerRequest: 3,
    }).on('error', () => {});
  }

  static async start(
    configure: (ports: Ports) => string[],
    { proxied = false, args = [] as string[] } = {},
  ): Promise<RedisNode> {
    const attempt = async (): Promise<RedisNode> => {
      const port = await freePort();
      const proxy = proxied ? await startProxy(port) : undefined;
      const busProxy = proxied ? await startProxy(port + CLUSTER_BUS_OFFSET) : undefined;
      const config = configure({
        port,
        announcedPort: proxy?.port ?? port,
        announcedBusPort: busProxy?.port ?? port + CLUSTER_BUS_OFFSET,
      }).join('\n');
      try {
        return new RedisNode(await startRedis({ port, config, args }), proxy, busProxy);
      } catch (error) {
        await Promise.all([proxy?.stop(), busProxy?.stop()]);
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

  get announcedBusPort(): number {
    return this.busProxy?.port ?? this.port + CLUSTER_BUS_OFFSET;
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

  /** Kills the server so that its next start has the same role and no data. */
  async wipe(): Promise<void> {
    await this.admin.config('REWRITE');
    await this.server.kill();
    // A full synchronization leaves a snapshot on both sides, whatever `save` says.
    await rm(join(this.server.dir, 'dump.rdb'), { force: true });
  }

  async stop(): Promise<void> {
    this.admin.disconnect();
    await Promise.all([this.server.stop(), this.peerProxy?.stop(), this.busProxy?.stop()]);
  }
}
