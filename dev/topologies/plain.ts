// A primary and its replicas at plain addresses: failing over is the operator's job.
import type { Address } from './address.js';
import type { TopologyOptions } from './deployment.js';
import type { PortOf } from './network.js';
import { HOST, type RedisNode, eventually } from './node.js';
import { Topology } from './topology.js';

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

  protected addressVia(portOf: PortOf): Address {
    return { host: HOST, port: portOf(this.current) };
  }

  protected async requestPromotion(replica: RedisNode): Promise<void> {
    await replica.admin.replicaof('NO', 'ONE');
    this.current = replica;
    await Promise.all(this.present.filter((node) => node !== replica).map((node) => node.follow(replica)));
  }

  protected override async readmit(nodes: RedisNode[]): Promise<void> {
    for (const node of nodes) if (node !== this.current) await eventually(() => node.follow(this.current));
    await super.readmit(nodes);
  }

  protected async assertAnnounced(): Promise<void> {}

  protected assertWhole(): Promise<void> {
    return this.assertReplicated(this.current);
  }
}

export function startReplicated(options: TopologyOptions = {}): Promise<PlainTopology> {
  return new PlainTopology(options).start();
}
