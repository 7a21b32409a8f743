// What Redis holds for a name, read without the library.
import { Cluster, Redis } from 'ioredis';
import { type Address, isCluster } from './kinds.js';

const COUNTER = /^\d+$/;
const LONGEST_RECEIPT = 120_000;

export class Store {
  readonly redis: Redis | Cluster;

  constructor(address: Address) {
    this.redis = isCluster(address) ? new Cluster(address.cluster) : new Redis(address as string);
    this.redis.on('error', () => {});
  }

  private async fromEveryNode(ask: (node: Redis) => Promise<unknown>): Promise<string[]> {
    await this.redis.ping();
    const nodes = this.redis instanceof Cluster ? this.redis.nodes('all') : [this.redis];
    return [...new Set((await Promise.all(nodes.map(ask))).flat() as string[])];
  }

  keys(name: string) {
    return this.fromEveryNode((node) => node.keys(`*${name}*`));
  }

  channels(name: string) {
    return this.fromEveryNode(async (node) => [
      ...(await node.pubsub('CHANNELS', `*${name}*`)),
      // Redis 6 has no shard channels.
      ...((await node.call('PUBSUB', 'SHARDCHANNELS', `*${name}*`).catch(() => [])) as string[]),
    ]);
  }

  /** As an eviction or a restart would: no message is published. */
  async erase(name: string) {
    for (const key of await this.keys(name)) await this.redis.del(key);
  }

  async holdCounts(hash: string) {
    const fields = Object.entries(await this.redis.hgetall(hash));
    return fields.filter(([field]) => field !== 'mode').map(([, count]) => Number(count));
  }

  /** Subscriptions, and keys other than counters, a semaphore's limit and short-lived receipts. */
  async leftovers(name: string) {
    const found = await this.channels(name);
    for (const key of await this.keys(name)) {
      const ttl = await this.redis.pttl(key);
      const isReceipt = key.includes('receipt') && ttl !== -1 && ttl <= LONGEST_RECEIPT;
      const isCounter = ttl === -1 && COUNTER.test((await this.redis.get(key).catch(() => '')) ?? '');
      const isLimit = key.includes('latchwork_permits:');
      if (ttl !== -2 && !isReceipt && !isCounter && !isLimit) found.push(key);
    }
    return found;
  }
}
