// A primary and its replicas at plain addresses: failing over is the operator's job.
import type { Address } from './address.js';
import { HOST, type RedisNode } from './node.js';
import { Topology, type TopologyOptions } from './topology.js';

export class PlainTopology extends Topology {
  private current!: RedisNode;

  /** The present primary's. */
  get url(): string {
    return this.current.server.url;
  }

  async primary(): Promise<RedisNode> {
    return this.current;
  }

  protected async build(): Promise<void> {
    this.current = await this.addReplicatedNodes();
  }

  protected addressVia(portOf: (node: RedisNode) => number): Address {
    return { host: HOST, port: portOf(this.current) };
  }

  protected async requestPromotion(replica: RedisNode): Promise<void> {
    await replica.admin.replicaof('NO', 'ONE');
    this.current = replica;
  }

  protected async assertAnnounced(): Promise<void> {}

  protected assertWhole(): Promise<void> {
    return this.assertReplicated(this.current);
  }
}

export function startReplicated(options: TopologyOptions = {}): Promise<PlainTopology> {
  return new PlainTopology(options).start();
}
