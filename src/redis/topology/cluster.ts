import type { NatMap, RedisOptions } from 'ioredis';
import { noop } from '../../util/noop.js';
import type { Dialer } from '../connection/dialer.js';
import { firstAnswer } from '../faults.js';
import { SLOT_COUNT } from '../slots.js';
import { endpointOf, identityOf, type ReplicaLoss, type Topology } from './topology.js';

const NODES_ASKED = 3;
const DEFAULT_NODE_TIMEOUT = 15_000;

type NodeReply = [host: string | null, port: number];
type SlotRange = [first: number, last: number, primary: NodeReply, ...replicas: NodeReply[]];

/** The slot map of a Redis Cluster. */
export class ClusterMap implements Topology {
  readonly identity: string;
  readonly clustered = true;
  readonly confirmationTtl = Infinity;
  onChange: () => void = noop;
  private readonly owners = new Array<string | undefined>(SLOT_COUNT).fill(undefined);
  private members: string[] = [];
  private replicated = new Set<string>();
  private nextAsked = 0;

  constructor(
    private readonly seeds: RedisOptions[],
    private readonly natMap: NatMap | undefined,
    private readonly dialer: Dialer,
  ) {
    this.identity = identityOf(seeds);
  }

  primaryOf(slot: number): string | undefined {
    return this.owners[slot];
  }

  primaries(): Map<string, number> {
    const primaries = new Map<string, number>();
    this.owners.forEach((owner, slot) => owner && primaries.set(owner, slot));
    return primaries;
  }

  optionsFor(address: string): RedisOptions {
    return { ...this.seeds[0], ...endpointOf(address, this.natMap) };
  }

  /** Asks a few nodes, different ones each time, and believes the first that answers. */
  async refresh(): Promise<void> {
    const nodes = [...this.seeds, ...this.members.map((address) => this.optionsFor(address))];
    const questions = Array.from({ length: Math.min(NODES_ASKED, nodes.length) }, () => {
      const node = nodes[this.nextAsked++ % nodes.length]!;
      return this.dialer.withConnection(node, async (connection) => {
        const ranges = await connection.send<SlotRange[]>('cluster', ['slots']);
        if (ranges.length === 0) throw new Error('the cluster has no slots assigned');
        return { ranges, askedHost: node.host! };
      });
    });
    const { ranges, askedHost } = await firstAnswer(questions);
    this.adopt(ranges, askedHost);
  }

  /** A primary that is cut off from the majority stops taking writes within the node timeout. */
  async rulesOutFailover({ address, connection, lostFor, hadReplicas }: ReplicaLoss): Promise<boolean> {
    if (!hadReplicas && !this.replicated.has(address)) return true;
    const [, setting] = await connection
      .send<string[]>('config', ['get', 'cluster-node-timeout'])
      .catch(() => []);
    return lostFor > Number(setting ?? DEFAULT_NODE_TIMEOUT);
  }

  private adopt(ranges: SlotRange[], askedHost: string): void {
    const members = new Set<string>();
    let changed = false;
    this.replicated = new Set();
    for (const [first, last, ...nodes] of ranges) {
      const addresses = nodes.map(([host, port]) => `${host || askedHost}:${port}`);
      const primary = addresses[0]!;
      for (const address of addresses) members.add(address);
      if (addresses.length > 1) this.replicated.add(primary);
      for (let slot = first; slot <= last; slot++) {
        changed ||= this.owners[slot] !== primary;
        this.owners[slot] = primary;
      }
    }
    this.members = [...members];
    if (changed) this.onChange();
  }
}
