// What every kind of deployment shares: starting and stopping its servers, and finding out their roles.
import assert from 'node:assert/strict';
import type { Cluster, RedisOptions } from 'ioredis';
import { type Address, toRedisOption } from './address.js';
import { Network, type PortOf, type Route } from './network.js';
import { RedisNode, eventually } from './node.js';

export interface TopologyOptions {
  /** For each primary. */
  replicas?: number;
  /** Sends traffic between servers through proxies in this process. Lag, isolation and partitions need it. */
  proxied?: boolean;
  /** Milliseconds of silence after which Sentinel or Cluster gives a primary up. */
  failureTimeout?: number;
  /** Further arguments for every server that holds data. */
  args?: string[];
}

export abstract class Deployment {
  /** The servers that hold data. */
  readonly nodes: RedisNode[] = [];
  protected readonly options: Required<TopologyOptions>;
  protected readonly network = new Network();
  /** Servers that are dead, frozen or cut off, and so are not asked for the state of things. */
  protected readonly absent = new Set<RedisNode>();

  constructor(options: TopologyOptions) {
    this.options = { replicas: 1, proxied: false, failureTimeout: 10_000, args: [], ...options };
  }

  /** The primary that serves the key `name`. */
  abstract primary(name?: string): Promise<RedisNode>;
  protected abstract build(): Promise<void>;
  protected abstract addressVia(portOf: PortOf): Address;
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
    await this.network.stop();
  }

  whole(): Promise<void> {
    return eventually(() => this.assertWhole());
  }

  async primaries(): Promise<RedisNode[]> {
    const { present } = this;
    const roles = await Promise.all(present.map((node) => node.isPrimary()));
    return present.filter((_, index) => roles[index]);
  }

  async replicasOf(primary: RedisNode): Promise<RedisNode[]> {
    const ports = await primary.onlineReplicas();
    return this.nodes.filter((node) => ports.includes(node.announcedPort));
  }

  route(): Promise<Route> {
    return this.network.addRoute((portOf) => this.addressVia(portOf));
  }

  protected get present(): RedisNode[] {
    return this.nodes.filter((node) => !this.absent.has(node));
  }

  protected async assertReplicated(primary: RedisNode): Promise<void> {
    assert.equal((await primary.onlineReplicas()).length, this.options.replicas, 'A replica is not online.');
  }

  protected async addServer(...parameters: Parameters<typeof RedisNode.start>): Promise<RedisNode> {
    const node = await RedisNode.start(...parameters);
    this.network.servers.push(node);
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
