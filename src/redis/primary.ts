import type { Warner } from '../events.js';
import { noop } from '../util/noop.js';
import { now } from '../util/time.js';
import type { Connection } from './connection.js';
import { isForbidden, LastingFault } from './faults.js';
import type { Topology } from './topology.js';

const CHECK_INTERVAL = 1000;
const CHECK_INTERVAL_IN_DOUBT = 100;
const WAIT_TIMEOUT = 1000;

/** How many replicas must have a grant. `'auto'` means one wherever the primary has any. */
export type ReplicaAck = 'auto' | number;

function infoField(info: string, name: string): string | undefined {
  return new RegExp(`^${name}:(.*)$`, 'm').exec(info)?.[1];
}

/** What is known of one primary and its replicas, and so what makes a write there count. */
export class Primary {
  /** How many replicas must acknowledge a grant. */
  acksNeeded: number;
  /** Set while it may have been cut off and replaced: nothing that it grants counts. */
  doubt: Error | undefined;
  runId: string | undefined;
  private nextCheckAt = 0;
  private history: string | undefined;
  private hadReplicas = false;
  private aloneSince: number | undefined;
  private inquiry: Promise<void> | undefined;
  private blind = false;

  constructor(
    readonly address: string,
    private readonly setting: ReplicaAck,
    private readonly topology: Topology,
    private readonly warner: Warner,
  ) {
    this.acksNeeded = setting === 'auto' ? 0 : setting;
  }

  /** Learns what a new connection leads to, before anything is written on it. */
  async greet(connection: Connection): Promise<void> {
    const info = await connection.send<string>('info', []).catch((error: Error) => {
      if (!isForbidden(error)) throw error;
      this.goBlind('INFO');
    });
    if (info === undefined) return;
    this.runId = infoField(info, 'run_id');
    this.checkEviction(info);
    this.readReplication(info, connection);
    await this.inquiry;
  }

  /** Rides ahead of a batch now and then, so an idle client needs no timer to notice a change. */
  checkIfDue(connection: Connection, time: number): void {
    if (time < this.nextCheckAt || this.blind) return;
    this.nextCheckAt = time + CHECK_INTERVAL_IN_DOUBT;
    connection
      .send<string>('info', ['replication'])
      .then((info) => this.readReplication(info, connection), noop);
  }

  /** Gives the reason, if what the connection has written so far does not count. */
  async awaitReplicas(connection: Connection): Promise<Error | undefined> {
    const needed = this.acksNeeded;
    try {
      const acks = await connection.send<number>('wait', [String(needed), String(WAIT_TIMEOUT)]);
      if (acks >= needed) return undefined;
      this.nextCheckAt = 0;
      return new Error(`${acks} of ${needed} required replicas acknowledged the write`);
    } catch (error) {
      if (!isForbidden(error as Error)) return connection.fault ?? (error as Error);
      if (this.setting !== 'auto') {
        return new LastingFault(`replicaAck: ${needed} needs WAIT, which the server refuses`, {
          cause: error,
        });
      }
      this.goBlind('WAIT');
      return undefined;
    }
  }

  private goBlind(command: string): void {
    this.blind = true;
    if (this.setting !== 'auto') return;
    this.acksNeeded = 0;
    this.doubt = undefined;
    this.warner.warnOnce({
      code: 'REPLICA_ACK_UNAVAILABLE',
      message:
        `Redis refuses ${command}, so grants are not confirmed by a replica and a failover can lose a lock. ` +
        'Allow INFO and WAIT, or set replicaAck: 0 to accept that.',
    });
  }

  private checkEviction(info: string): void {
    const policy = infoField(info, 'maxmemory_policy') ?? 'noeviction';
    if (policy === 'noeviction') return;
    this.warner.warnOnce({
      code: 'EVICTION_POLICY',
      message: `Redis may evict a held lock under maxmemory-policy ${policy}. Set it to noeviction.`,
    });
  }

  private readReplication(info: string, connection: Connection): void {
    // A promotion or a restart begins a new history, in which no replica has been lost yet.
    const history = infoField(info, 'master_replid');
    if (history !== this.history) {
      this.history = history;
      this.hadReplicas = false;
      this.aloneSince = undefined;
    }
    if (infoField(info, 'role') === 'slave') {
      connection.end(new Error('READONLY the server is a replica, not the primary'));
      return;
    }
    if (this.setting === 'auto' && !this.blind) {
      if (/^slave\d+:.*state=online/m.test(info)) this.expectReplica();
      else this.questionLonePrimary(connection);
    }
    this.nextCheckAt = now() + (this.doubt ? CHECK_INTERVAL_IN_DOUBT : CHECK_INTERVAL);
  }

  private expectReplica(): void {
    this.acksNeeded = 1;
    this.hadReplicas = true;
    this.aloneSince = this.doubt = undefined;
  }

  private questionLonePrimary(connection: Connection): void {
    if (this.aloneSince === undefined) {
      this.aloneSince = now();
      this.acksNeeded = 0;
      this.doubt = new Error('the primary has lost its replicas and may have been replaced');
    }
    if (!this.doubt || this.inquiry) return;
    const { address, hadReplicas, aloneSince } = this;
    this.inquiry = this.topology
      .vouchesFor({ address, connection, hadReplicas, aloneFor: now() - aloneSince })
      .catch(() => false)
      .then((vouched) => {
        this.inquiry = undefined;
        if (vouched && this.aloneSince === aloneSince) this.doubt = undefined;
      });
  }
}
