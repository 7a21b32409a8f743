// What every kind of deployment shares: its servers, the routes to them, and the steps of a failover.
import assert from 'node:assert/strict';
import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Cluster, RedisOptions } from 'ioredis';
import { type FaultProxy, startProxy } from '../proxy.js';
import { type Address, toRedisOption } from './address.js';
import { HOST, RedisNode, eventually } from './node.js';

export interface TopologyOptions {
  /** For each primary. */
  replicas?: number;
  /** Sends traffic between servers through proxies in this process. Lag and isolation need it. */
  proxied?: boolean;
  /** Milliseconds of silence after which Sentinel or Cluster gives a primary up. */
  failureTimeout?: number;
  /** Further arguments for every server that holds data. */
  args?: string[];
}

/**
 * - `crash`: killed, and what it had not yet replicated is lost.
 * - `freeze`: paused until it has been replaced.
 * - `isolate`: cut off from its replicas and sentinels, while clients still reach it.
 * - `manual`: healthy, and an operator asks for the failover.
 */
export type Failure = 'crash' | 'freeze' | 'isolate' | 'manual';

export interface Failover {
  deposed: RedisNode;
  promoted: RedisNode;
  /** Brings the deposed server back as a replica, and waits until the deployment is whole. */
  rejoin(): Promise<void>;
}

/** A way to the deployment through proxies of its own, one for each server. */
export interface Route {
  address: Address;
  redis: RedisOptions | Cluster;
  proxies: FaultProxy[];
  proxyOf(node: RedisNode): FaultProxy;
}

export abstract class Topology {
  /** The servers that hold data. */
  readonly nodes: RedisNode[] = [];
  protected readonly options: Required<TopologyOptions>;
  /** With sentinels. */
  private readonly servers: RedisNode[] = [];
  private readonly routeProxies: FaultProxy[] = [];

  constructor(options: TopologyOptions) {
    this.options = { replicas: 1, proxied: false, failureTimeout: 10_000, args: [], ...options };
  }

  /** The primary that serves the key `name`. */
  abstract primary(name?: string): Promise<RedisNode>;
  protected abstract build(): Promise<void>;
  protected abstract addressVia(portOf: (node: RedisNode) => number): Address;
  /** Does whatever the deployment would not do by itself to replace the primary of `replica`. */
  protected abstract requestPromotion(replica: RedisNode, failure: Failure): Promise<void>;
  /** Throws unless every server knows the present roles and every replica is online. */
  protected abstract assertWhole(): Promise<void>;

  get address(): Address {
    return this.addressVia((node) => node.port);
  }

  /** For `createClient({ redis })`. */
  get redis(): RedisOptions | Cluster {
    return toRedisOption(this.address);
  }

  async start(): Promise<this> {
    try {
      await this.build();
      await this.whole();
      return this;
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  async stop(): Promise<void> {
    await Promise.all([...this.servers, ...this.routeProxies.splice(0)].map((part) => part.stop()));
  }

  whole(): Promise<void> {
    return eventually(() => this.assertWhole());
  }

  async primaries(): Promise<RedisNode[]> {
    const roles = await Promise.all(this.nodes.map((node) => node.isPrimary()));
    return this.nodes.filter((_, index) => roles[index]);
  }

  async replicasOf(primary: RedisNode): Promise<RedisNode[]> {
    const ports = await primary.onlineReplicas();
    return this.nodes.filter((node) => ports.includes(node.announcedPort));
  }

  async route(): Promise<Route> {
    const proxies = await Promise.all(this.servers.map((node) => startProxy(node.port)));
    this.routeProxies.push(...proxies);
    const proxyOf = (node: RedisNode): FaultProxy => proxies[this.servers.indexOf(node)]!;
    const address = this.addressVia((node) => proxyOf(node).port);
    return { address, redis: toRedisOption(address), proxies, proxyOf };
  }

  /** Writes reach the replicas `ms` late. Keep it under `failureTimeout`: sentinels see the same delay. */
  async lagReplication(ms: number, name?: string): Promise<void> {
    peerProxyOf(await this.primary(name)).delay({ replies: ms });
  }

  healReplication(): void {
    for (const node of this.nodes) node.peerProxy?.heal();
  }

  /** Fails the primary of `name`, and resolves once its replica has taken over. */
  async depose(failure: Failure, name?: string): Promise<Failover> {
    const deposed = await this.primary(name);
    const [promoted, ...others] = await this.replicasOf(deposed);
    assert(promoted && others.length === 0, 'A failover needs exactly one replica.');

    if (failure === 'isolate') peerProxyOf(deposed).blackHole();
    if (failure === 'freeze') await deposed.server.pause();
    if (failure === 'crash') {
      deposed.peerProxy?.cut();
      await deposed.server.kill();
    }
    await eventually(async () => {
      if (!(await promoted.isPrimary())) await this.requestPromotion(promoted, failure);
      assert(await promoted.isPrimary(), 'The replica has not been promoted.');
    });
    await eventually(() => this.assertAnnounced(promoted, deposed));

    const rejoin = async (): Promise<void> => {
      await this.demote(deposed, promoted, failure);
      deposed.peerProxy?.heal();
      await this.whole();
    };
    return { deposed, promoted, rejoin };
  }

  async failover(failure: Failure = 'crash', name?: string): Promise<void> {
    await (await this.depose(failure, name)).rejoin();
  }

  /** Throws until those whom clients ask for the primary name `promoted`. */
  protected abstract assertAnnounced(promoted: RedisNode, deposed: RedisNode): Promise<void>;

  protected async demote(deposed: RedisNode, promoted: RedisNode, failure: Failure): Promise<void> {
    if (failure === 'crash') {
      // It must not come back as an empty primary, even for a moment.
      const line = `\nreplicaof ${HOST} ${promoted.announcedPort}\n`;
      await appendFile(join(deposed.server.dir, 'redis.conf'), line);
    }
    await this.revive(deposed, failure);
    await eventually(() => deposed.follow(promoted));
  }

  protected async revive(node: RedisNode, failure: Failure): Promise<void> {
    if (failure === 'crash') await node.server.restart();
    if (failure === 'freeze') await node.server.resume();
  }

  protected async assertReplicated(primary: RedisNode): Promise<void> {
    assert.equal((await primary.onlineReplicas()).length, this.options.replicas, 'A replica is not online.');
  }

  /** Maps the addresses that servers announce to those that a client should use. */
  protected natMapVia(portOf: (node: RedisNode) => number): RedisOptions['natMap'] {
    const moved = this.servers.filter((node) => portOf(node) !== node.announcedPort);
    if (moved.length === 0) return undefined;
    return Object.fromEntries(
      moved.map((node) => [`${HOST}:${node.announcedPort}`, { host: HOST, port: portOf(node) }]),
    );
  }

  protected async addServer(...parameters: Parameters<typeof RedisNode.start>): Promise<RedisNode> {
    const node = await RedisNode.start(...parameters);
    this.servers.push(node);
    return node;
  }

  protected async addNodes(
    count: number,
    configure: Parameters<typeof RedisNode.start>[0] = () => [],
  ): Promise<void> {
    while (this.nodes.length < count) {
      const node = await this.addServer(
        (ports) => [
          `replica-announce-port ${ports.announcedPort}`,
          // A diskless first synchronization waits five seconds for further replicas.
          'repl-diskless-sync no',
          ...configure(ports),
        ],
        this.options,
      );
      this.nodes.push(node);
    }
  }

  /** One primary and its replicas. */
  protected async addReplicatedNodes(): Promise<RedisNode> {
    await this.addNodes(1 + this.options.replicas);
    const [primary, ...replicas] = this.nodes as [RedisNode, ...RedisNode[]];
    await Promise.all(replicas.map((replica) => replica.follow(primary)));
    return primary;
  }
}

function peerProxyOf(node: RedisNode): FaultProxy {
  assert(node.peerProxy, 'Start the topology with { proxied: true }.');
  return node.peerProxy;
}
