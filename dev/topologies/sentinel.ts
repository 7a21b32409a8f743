// A primary and its replicas, watched by three sentinels.
import assert from 'node:assert/strict';
import type { Address } from './address.js';
import type { TopologyOptions } from './deployment.js';
import type { PortOf } from './network.js';
import { HOST, type RedisNode, eventually } from './node.js';
import { type Failure, Topology } from './topology.js';

export const MASTER_NAME = 'main';
const SENTINELS = 3;
const QUORUM = 2;
const FAILOVER_TIMEOUT = 2500;
// The defaults make a deployment take ten seconds to form, and stop it for thirty after a stall of two.
const QUICK_PERIODS = ['info-period', 300, 'publish-period', 500, 'ask-period', 200, 'tilt-period', 1000];

type Fields = Record<string, string | undefined>;

const toFields = (flat: string[]): Fields =>
  Object.fromEntries(flat.flatMap((field, index) => (index % 2 ? [] : [[field, flat[index + 1]]])));

const ask = async <Reply>(sentinel: RedisNode, subcommand: string): Promise<Reply> =>
  (await sentinel.admin.call('SENTINEL', subcommand, MASTER_NAME)) as Reply;

export class SentinelTopology extends Topology {
  readonly sentinels: RedisNode[] = [];

  async primary(): Promise<RedisNode> {
    const [, port] = await ask<string[]>(this.sentinels[0]!, 'GET-MASTER-ADDR-BY-NAME');
    return this.nodes.find((node) => node.announcedPort === Number(port))!;
  }

  protected async build(): Promise<void> {
    const primary = await this.addReplicatedNodes();
    await eventually(() => this.assertReplicated(primary));
    const config = [
      `sentinel monitor ${MASTER_NAME} ${HOST} ${primary.announcedPort} ${QUORUM}`,
      `sentinel down-after-milliseconds ${MASTER_NAME} ${this.options.failureTimeout}`,
      `sentinel failover-timeout ${MASTER_NAME} ${FAILOVER_TIMEOUT}`,
    ];
    while (this.sentinels.length < SENTINELS) {
      const sentinel = await this.addServer(() => config, { args: ['--sentinel'] });
      this.sentinels.push(sentinel);
      // Redis 6.2 has no such command, and is merely slower.
      await sentinel.admin.call('SENTINEL', 'DEBUG', ...QUICK_PERIODS).catch(() => {});
    }
  }

  protected addressVia(portOf: PortOf): Address {
    const sentinels = this.sentinels.map((sentinel) => ({ host: HOST, port: portOf(sentinel) }));
    return { name: MASTER_NAME, sentinels, natMap: this.network.natMapVia(portOf) };
  }

  protected async requestPromotion(_replica: RedisNode, failure: Failure): Promise<void> {
    if (failure === 'manual') await ask(this.sentinels[0]!, 'FAILOVER');
  }

  protected async assertAnnounced(promoted: RedisNode): Promise<void> {
    for (const sentinel of this.sentinels) {
      const { port, flags } = toFields(await ask(sentinel, 'MASTER'));
      assert.deepEqual({ port: Number(port), flags }, { port: promoted.announcedPort, flags: 'master' });
    }
  }

  protected async assertWhole(): Promise<void> {
    const primary = await this.primary();
    await this.assertReplicated(primary);
    await this.assertAnnounced(primary);
    for (const sentinel of this.sentinels) {
      const peers = (await ask<string[][]>(sentinel, 'SENTINELS')).map(toFields);
      const replicas = (await ask<string[][]>(sentinel, 'REPLICAS')).map(toFields);
      assert.deepEqual(
        [
          // Valkey 9 keeps a peer's verdict on the primary that was replaced.
          ...peers.map(({ flags }) => flags!.replace(',master_down', '')),
          ...replicas.map((it) => `${it.flags} ${it['master-link-status']}`),
        ],
        [...Array(SENTINELS - 1).fill('sentinel'), ...Array(this.options.replicas).fill('slave ok')],
      );
    }
  }
}

export function startSentinel(options: TopologyOptions = {}): Promise<SentinelTopology> {
  return new SentinelTopology(options).start();
}
