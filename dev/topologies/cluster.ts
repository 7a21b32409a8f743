// A Cluster of three shards.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Address } from './address.js';
import type { TopologyOptions } from './deployment.js';
import type { PortOf, Route } from './network.js';
import { HOST, type RedisNode, eventually } from './node.js';
import { type Failover, type Failure, type Partition, Topology } from './topology.js';

const SHARDS = 3;
const SLOTS = 16_384;

/** A slot that is on its way to another shard. */
export interface Migration {
  source: RedisNode;
  target: RedisNode;
  /** Moves the keys of the slot that `isChosen` accepts, or all, in one step. Tells how many it moved. */
  moveKeys(isChosen?: (key: string, index: number) => boolean): Promise<number>;
  /** Moves the rest and hands the slot over. */
  finish(): Promise<void>;
}

const cluster = async (node: RedisNode, ...args: (string | number)[]): Promise<string> =>
  String(await node.admin.call('CLUSTER', ...args));

/** The cluster as `node` sees it. */
async function membersSeenBy(node: RedisNode) {
  const lines = (await cluster(node, 'NODES')).trim().split('\n').sort();
  return lines.map((line) => {
    const [, address = '', flags = '', primaryId, , , , , ...slots] = line.split(' ');
    const port = Number(/:(\d+)@/.exec(address)?.[1]);
    return { port, flags: flags.replace('myself,', ''), primaryId, slots };
  });
}

function covers(range: string, slot: number): boolean {
  const [first = NaN, last = first] = range.split('-').map(Number);
  return first <= slot && slot <= last;
}

export class ClusterTopology extends Topology {
  private votesExpireAt = 0;

  /** A server that is sure to answer. */
  private get witness(): RedisNode {
    return this.present[0]!;
  }

  async slotOf(name: string): Promise<number> {
    return Number(await cluster(this.witness, 'KEYSLOT', name));
  }

  async primary(name = ''): Promise<RedisNode> {
    const slot = await this.slotOf(name);
    const members = await membersSeenBy(this.witness);
    const owner = members.find(({ slots }) => slots.some((range) => covers(range, slot)));
    return this.nodes.find((node) => node.announcedPort === owner?.port)!;
  }

  override async depose(failure: Failure, name?: string): Promise<Failover> {
    await this.votesExpired();
    return super.depose(failure, name);
  }

  override async partition(routes?: Route[], name?: string): Promise<Partition> {
    await this.votesExpired();
    return super.partition(routes, name);
  }

  /** Starts moving the slot of `name` to another shard. */
  async beginMigration(name: string): Promise<Migration> {
    const slot = await this.slotOf(name);
    const source = await this.primary(name);
    const primaries = await this.primaries();
    const target = primaries[(primaries.indexOf(source) + 1) % primaries.length]!;
    const targetId = await cluster(target, 'MYID');
    await cluster(target, 'SETSLOT', slot, 'IMPORTING', await cluster(source, 'MYID'));
    await cluster(source, 'SETSLOT', slot, 'MIGRATING', targetId);

    const moveKeys: Migration['moveKeys'] = async (isChosen = () => true) => {
      const present = (await source.admin.callBuffer('CLUSTER', 'GETKEYSINSLOT', slot, 1000)) as Buffer[];
      const keys = present.filter((key, index) => isChosen(key.toString(), index));
      if (keys.length === 0) return 0;
      await source.admin.call('MIGRATE', HOST, target.port, '', 0, 10_000, 'REPLACE', 'KEYS', ...keys);
      return keys.length;
    };
    const finish = async (): Promise<void> => {
      while (await moveKeys());
      for (const node of new Set([target, source, ...primaries])) {
        await cluster(node, 'SETSLOT', slot, 'NODE', targetId);
      }
      await this.whole();
    };
    return { source, target, moveKeys, finish };
  }

  async migrateSlot(name: string): Promise<void> {
    await (await this.beginMigration(name)).finish();
  }

  /** A server that stands again too soon counts the votes of its last election, and wins with a stale epoch. */
  private votesExpired(): Promise<void> {
    return sleep(Math.max(0, this.votesExpireAt - performance.now()));
  }

  protected override async promoteOneOf(candidates: RedisNode[], failure: Failure): Promise<RedisNode> {
    const promoted = await super.promoteOneOf(candidates, failure);
    this.votesExpireAt = performance.now() + 2 * Math.max(1000, this.options.failureTimeout);
    return promoted;
  }

  protected async build(): Promise<void> {
    await this.addNodes(SHARDS * (1 + this.options.replicas), ({ announcedPort, announcedBusPort }) => [
      'cluster-enabled yes',
      `cluster-node-timeout ${this.options.failureTimeout}`,
      `cluster-announce-ip ${HOST}`,
      `cluster-announce-port ${announcedPort}`,
      `cluster-announce-bus-port ${announcedBusPort}`,
      'cluster-replica-validity-factor 0',
      'cluster-allow-replica-migration no',
    ]);
    const primaries = this.nodes.slice(0, SHARDS);
    for (const [shard, primary] of primaries.entries()) {
      const slots = [...Array(SLOTS).keys()].filter((slot) => Math.floor((slot * SHARDS) / SLOTS) === shard);
      await cluster(primary, 'ADDSLOTS', ...slots);
    }
    for (const [index, node] of this.nodes.entries()) {
      await cluster(node, 'SET-CONFIG-EPOCH', index + 1);
      for (const { announcedPort, announcedBusPort } of this.nodes.slice(0, index)) {
        await cluster(node, 'MEET', HOST, announcedPort, announcedBusPort);
      }
    }
    for (const [index, replica] of this.nodes.slice(SHARDS).entries()) {
      const primaryId = await cluster(primaries[index % SHARDS]!, 'MYID');
      await eventually(() => cluster(replica, 'REPLICATE', primaryId));
    }
  }

  protected addressVia(portOf: PortOf): Address {
    const seeds = this.nodes.map((node) => ({ host: HOST, port: portOf(node) }));
    return { cluster: seeds, natMap: this.network.natMapVia(portOf) };
  }

  protected async requestPromotion(replica: RedisNode, failure: Failure): Promise<void> {
    // Isolation spares the cluster bus, so an isolated primary never looks dead and has to be forced out.
    if (failure === 'isolate') await cluster(replica, 'FAILOVER', 'FORCE');
    else if (failure === 'manual') await cluster(replica, 'FAILOVER');
    else return;
    // Asking again would start the election over.
    await eventually(async () => assert(await replica.isPrimary(), 'The election goes on.'), 6000);
  }

  protected async assertAnnounced(promoted: RedisNode): Promise<void> {
    for (const node of this.present) {
      const member = (await membersSeenBy(node)).find(({ port }) => port === promoted.announcedPort);
      assert(member?.slots.length, 'A server has not heard of the promotion.');
    }
  }

  protected override demote(deposed: RedisNode, _promoted: RedisNode, failure: Failure): Promise<void> {
    return this.revive(deposed, failure);
  }

  protected async assertWhole(): Promise<void> {
    const members = await membersSeenBy(this.witness);
    assert.equal(members.filter(({ flags }) => flags === 'master').length, SHARDS);
    assert.equal(members.filter(({ flags }) => flags === 'slave').length, SHARDS * this.options.replicas);
    for (const node of this.nodes) {
      assert.match(await cluster(node, 'INFO'), /cluster_state:ok/);
      assert.deepEqual(await membersSeenBy(node), members);
    }
    for (const primary of await this.primaries()) await this.assertReplicated(primary);
  }
}

/** No replicas by default. */
export function startCluster(options: TopologyOptions = {}): Promise<ClusterTopology> {
  return new ClusterTopology({ replicas: 0, ...options }).start();
}
