// A deployment and the faults of its servers: failovers, partitions, failed replicas and empty restarts.
import assert from 'node:assert/strict';
import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { OpenSocket } from '../proxy.js';
import { Deployment } from './deployment.js';
import { type Route, peerProxyOf } from './network.js';
import { HOST, type RedisNode, eventually } from './node.js';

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

export interface Partition {
  /** Cut off, with `replicas` and the chosen routes. */
  primary: RedisNode;
  replicas: RedisNode[];
  /** The one replica on the other side. */
  successor: RedisNode;
  /** Resolves once the other side has promoted `successor`. At a plain address, this call promotes it. */
  replaced(): Promise<void>;
  /** Ends the partition at once, and resolves when the deployment is whole. */
  heal(): Promise<void>;
}

export interface FailedReplica {
  replica: RedisNode;
  /** Brings it back, empty if it crashed. Resolves when the deployment is whole, or at once if others are still away. */
  rejoin(): Promise<void>;
}

export abstract class Topology extends Deployment {
  /** Does whatever the deployment would not do by itself to replace the primary of `replica`. */
  protected abstract requestPromotion(replica: RedisNode, failure: Failure): Promise<void>;
  /** Throws until those whom clients ask for the primary name `promoted`. */
  protected abstract assertAnnounced(promoted: RedisNode): Promise<void>;

  /** Writes reach the replicas `ms` late. Keep it under `failureTimeout`: sentinels see the same delay. */
  async lagReplication(ms: number, name?: string): Promise<void> {
    peerProxyOf(await this.primary(name)).delay({ replies: ms });
  }

  healReplication(): void {
    for (const node of this.nodes) node.peerProxy?.heal();
  }

  /** Fails the primary of `name`, and resolves once a replica has taken over. */
  async depose(failure: Failure, name?: string): Promise<Failover> {
    const deposed = await this.primary(name);
    const candidates = await this.presentReplicasOf(deposed);

    this.absent.add(deposed);
    if (failure === 'isolate') peerProxyOf(deposed).blackHole();
    if (failure === 'freeze') await deposed.server.pause();
    if (failure === 'crash') {
      deposed.peerProxy?.cut();
      await deposed.server.kill();
    }
    const promoted = await this.promoteOneOf(candidates, failure);

    const rejoin = async (): Promise<void> => {
      await this.demote(deposed, promoted, failure);
      deposed.peerProxy?.heal();
      await this.readmit([deposed]);
    };
    return { deposed, promoted, rejoin };
  }

  async failover(failure: Failure = 'crash', name?: string): Promise<void> {
    await (await this.depose(failure, name)).rejoin();
  }

  /**
   * Cuts the primary of `name`, all but one of its replicas, and `routes` off from every other server and route.
   * Packets are dropped and sockets stay open. A client that has no route reaches both sides.
   */
  async partition(routes: Route[] = [], name?: string): Promise<Partition> {
    const primary = await this.primary(name);
    const [successor, ...replicas] = await this.presentReplicasOf(primary);
    const cutOff = [primary, ...replicas];
    this.network.split(cutOff, routes);
    for (const node of cutOff) this.absent.add(node);
    return {
      primary,
      replicas,
      successor,
      // To the other side, the primary looks just as if it had frozen.
      replaced: async () => void (await this.promoteOneOf([successor], 'freeze')),
      heal: () => {
        this.network.mend();
        return this.readmit(cutOff);
      },
    };
  }

  /** Freezes or kills a replica of the primary of `name`. A second call takes the next replica. */
  async failReplica(failure: 'crash' | 'freeze', name?: string): Promise<FailedReplica> {
    const [replica] = await this.presentReplicasOf(await this.primary(name));
    this.absent.add(replica);
    await (failure === 'crash' ? replica.wipe() : replica.server.pause());
    const rejoin = async (): Promise<void> => {
      await this.revive(replica, failure);
      await this.readmit([replica]);
    };
    return { replica, rejoin };
  }

  /**
   * Restarts a server at once, in the same role and with no data, and resolves when it accepts connections. A
   * primary's replicas then copy its emptiness: see `whole`. With `sockets`, no route shows its clients a close.
   */
  async restartEmpty(node: RedisNode, sockets?: OpenSocket): Promise<void> {
    if (sockets) for (const route of this.network.routes) route.proxyOf(node).keepOpen(sockets);
    await node.wipe();
    await node.server.restart();
  }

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

  protected async readmit(nodes: RedisNode[]): Promise<void> {
    for (const node of nodes) this.absent.delete(node);
    if (this.absent.size === 0) await this.whole();
  }

  protected async promoteOneOf(candidates: RedisNode[], failure: Failure): Promise<RedisNode> {
    const findPromoted = async (): Promise<RedisNode | undefined> => {
      for (const node of candidates) if (await node.isPrimary()) return node;
    };
    return eventually(async () => {
      if (!(await findPromoted())) await this.requestPromotion(candidates[0]!, failure);
      const promoted = await findPromoted();
      assert(promoted, 'No replica has been promoted.');
      await this.assertAnnounced(promoted);
      return promoted;
    });
  }

  private async presentReplicasOf(primary: RedisNode): Promise<[RedisNode, ...RedisNode[]]> {
    const [first, ...others] = (await this.replicasOf(primary)).filter((node) => !this.absent.has(node));
    assert(first, 'The primary has no replica that works.');
    return [first, ...others];
  }
}
