import type { NatMap, RedisOptions } from 'ioredis';
import { noop } from '../../util/noop.js';
import type { Connection } from '../connection/connection.js';
import type { Dialer } from '../connection/dialer.js';
import { firstAnswer, Pause } from '../faults.js';
import { SLOT_COUNT } from '../slots.js';
import { endpointOf, identityOf, type ReplicaLoss, type Topology } from './topology.js';

const NODES_ASKED = 3;
const DEFAULT_NODE_TIMEOUT = 15_000;
const MARGIN = 3000;

type NodeReply = [host: string | null, port: number];
type SlotRange = [first: number, last: number, primary: NodeReply, ...replicas: NodeReply[]];

/** Empty if the command is refused. */
function nodesSeenBy(connection: Connection): Promise<string> {
  return connection.send<string>('cluster', ['nodes']).catch(() => '');
}

/** CLUSTER SLOTS leaves out a replica that has had nothing to replicate yet, but this finds it. */
async function hasReplica(connection: Connection): Promise<boolean> {
  const nodes = await nodesSeenBy(connection);
  const ownId = /^(\S+) \S+ myself/m.exec(nodes)?.[1];
  const replicas = [...nodes.matchAll(/^\S+ \S+ slave(?:,fail\?)? (\S+)/gm)];
  return replicas.some(([, primaryId]) => primaryId === ownId);
}

/** Whether most of the primaries that serve slots have answered this node's last ping. */
async function reachesMajority(connection: Connection): Promise<boolean> {
  const nodes = await nodesSeenBy(connection);
  const primaries = [...nodes.matchAll(/^\S+ \S+ \S*master\S* \S+ (\d+) \d+ \d+ \S+ \d/gm)];
  return primaries.filter(([, pingSentAt]) => pingSentAt === '0').length > primaries.length / 2;
}

/** The slot map of a Redis Cluster. */
export class ClusterMap implements Topology {
  readonly identity: string;
  readonly clustered = true;
  readonly confirmationTtl = Infinity;
  onChange: () => void = noop;
  private readonly owners = new Array<string | undefined>(SLOT_COUNT).fill(undefined);
  private members: string[] = [];
  private replicaCounts = new Map<string, number>();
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
    const nodes = [...this.seeds, ...this.members];
    const questions = Array.from({ length: Math.min(NODES_ASKED, nodes.length) }, async () => {
      const next = nodes[this.nextAsked++ % nodes.length]!;
      const node = typeof next === 'string' ? this.optionsFor(next) : next;
      return this.dialer.withConnection(node, async (connection) => {
        const ranges = await connection.send<SlotRange[]>('cluster', ['slots']);
        if (ranges.length === 0) throw new Error('the cluster has no slots assigned');
        return { ranges, askedHost: node.host! };
      });
    });
    const { ranges, askedHost } = await firstAnswer(questions);
    this.adopt(ranges, askedHost);
  }

  replicaCountOf(address: string): number {
    return this.replicaCounts.get(address) ?? 0;
  }

  /**
   * A primary that is cut off from the majority refuses writes once its pings have gone unanswered for the node
   * timeout. It may send them up to half a timeout late, so until then it must show that they were answered.
   */
  async confirmPrimary({ address, connection, mostSeen, lostFor }: ReplicaLoss): Promise<Pause | undefined> {
    if (mostSeen === 0 && this.replicaCountOf(address) === 0 && !(await hasReplica(connection)))
      return undefined;
    const [, setting] = await connection
      .send<string[]>('config', ['get', 'cluster-node-timeout'])
      .catch(() => []);
    const timeout = Number(setting ?? DEFAULT_NODE_TIMEOUT);
    if (lostFor > 1.5 * timeout || (lostFor > timeout && (await reachesMajority(connection))))
      return undefined;
    return new Pause(
      "a replica does not answer, and may replace the primary within Cluster's node timeout",
      1.5 * timeout + MARGIN,
    );
  }

  private adopt(ranges: SlotRange[], askedHost: string): void {
    const members = new Set<string>();
    let changed = false;
    this.replicaCounts = new Map();
    for (const [first, last, ...nodes] of ranges) {
      const addresses = nodes.map(([host, port]) => `${host || askedHost}:${port}`);
      const primary = addresses[0]!;
      for (const address of addresses) members.add(address);
      this.replicaCounts.set(primary, addresses.length - 1);
      for (let slot = first; slot <= last; slot++) {
        changed ||= this.owners[slot] !== primary;
        this.owners[slot] = primary;
      }
    }
    this.members = [...members];
    if (changed) this.onChange();
  }
}
