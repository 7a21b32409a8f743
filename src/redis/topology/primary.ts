import type { Warner } from '../../events.js';
import { now } from '../../util/time.js';
import type { Connection } from '../connection/connection.js';
import type { Dialer } from '../connection/dialer.js';
import { Pause, isForbidden, isPlainlyForbidden, LastingFault } from '../faults.js';
import { infoField } from '../replies.js';
import type { Topology } from './topology.js';

const CHECK_INTERVAL = 1000;
const CHECK_INTERVAL_WHEN_PAUSED = 100;
/** A command that was refused is tried again after this long. */
const CHECK_INTERVAL_WHEN_REFUSED = 30_000;
const WAIT_TIMEOUT = 1000;

const UNCONFIRMED = 'the primary has no replica, and it is not yet ruled out that it was replaced';

/** How many replicas must have a grant. `'auto'` means one wherever the primary has any. */
export type ReplicaAck = 'auto' | number;

/** What is known of one primary and its replicas, and so what makes a write there count. */
export class Primary {
  /** How many replicas must acknowledge a grant. */
  acksNeeded: number;
  /** Set while it may have been cut off and replaced: nothing that it grants counts. */
  pause: Error | undefined;
  runId: string | undefined;
  private nextCheckAt = 0;
  private history: string | undefined;
  /** The histories in which it had a replica. An address can lead back to a deposed primary. */
  private readonly replicated = new Set<string | undefined>();
  private lostAt: number | undefined;
  private inquiry: Promise<void> | undefined;
  private confirmedAt = 0;
  private readonly connections = new Set<Connection>();

  constructor(
    readonly address: string,
    private readonly setting: ReplicaAck,
    private readonly topology: Topology,
    private readonly dialer: Dialer,
    private readonly warner: Warner,
  ) {
    this.acksNeeded = setting === 'auto' ? 0 : setting;
  }

  dial(): Connection {
    const connection = this.dialer.dial(this.topology.optionsFor(this.address));
    this.connections.add(connection);
    void connection.ended.then(() => this.connections.delete(connection));
    return connection;
  }

  disconnect(except?: Connection): void {
    const reason = new Error('the primary has changed');
    for (const connection of this.connections) if (connection !== except) connection.end(reason);
  }

  /** Learns what a new connection leads to, before anything is written on it. */
  async handshake(connection: Connection): Promise<void> {
    const info = await connection.send<string>('info', []).catch((error: Error) => {
      if (!isForbidden(error)) throw error;
      this.doWithout('INFO');
    });
    if (info === undefined) return;
    this.runId = infoField(info, 'run_id');
    this.checkEviction(info);
    this.readReplication(info, connection);
    await this.inquiry;
  }

  /** Sends INFO ahead of a batch now and then, so an idle client needs no timer to notice a change. */
  checkIfDue(connection: Connection, time: number): void {
    if (this.lostAt !== undefined && !this.pause && time - this.confirmedAt > this.topology.confirmationTtl) {
      this.pause = new Pause(UNCONFIRMED);
      this.nextCheckAt = 0;
    }
    if (time < this.nextCheckAt) return;
    this.nextCheckAt = time + CHECK_INTERVAL_WHEN_PAUSED;
    this.topology.probe?.();
    connection.send<string>('info', ['replication']).then(
      (info) => this.readReplication(info, connection),
      (error: Error) => isPlainlyForbidden(error) && this.doWithout('INFO'),
    );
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
      if (!isPlainlyForbidden(error as Error)) return connection.fault ?? new Error((error as Error).message);
      if (this.setting !== 'auto') {
        return new LastingFault(`replicaAck: ${needed} needs WAIT, which the server refuses`, {
          cause: error,
        });
      }
      this.doWithout('WAIT');
      return undefined;
    }
  }

  private doWithout(command: string): void {
    this.nextCheckAt = now() + CHECK_INTERVAL_WHEN_REFUSED;
    if (this.setting !== 'auto') return;
    this.acksNeeded = 0;
    this.lostAt = this.pause = undefined;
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
    if (connection.fault) return;
    // A promotion or a restart begins a new history, in which no replica has been lost yet.
    const history = infoField(info, 'master_replid');
    if (history !== this.history) {
      // The address may have moved to a promoted replica, with older sockets still on the deposed primary.
      if (this.history !== undefined) this.disconnect(connection);
      this.history = history;
      this.lostAt = undefined;
    }
    if (infoField(info, 'role') === 'slave') {
      connection.end(new Error('READONLY the server is a replica, not the primary'));
      return;
    }
    if (this.setting === 'auto') {
      if (/^slave\d+:.*state=online/m.test(info)) this.expectReplica();
      else this.askAboutFailover(connection);
    }
    this.nextCheckAt = now() + (this.pause ? CHECK_INTERVAL_WHEN_PAUSED : CHECK_INTERVAL);
  }

  private expectReplica(): void {
    this.acksNeeded = 1;
    this.replicated.add(this.history);
    this.lostAt = this.pause = undefined;
  }

  private askAboutFailover(connection: Connection): void {
    if (this.lostAt === undefined) {
      this.lostAt = now();
      this.acksNeeded = 0;
      this.pause = new Pause(UNCONFIRMED);
    }
    // Sentinel's confirmation expires, so refresh it early.
    if (this.inquiry || (!this.pause && this.topology.confirmationTtl === Infinity)) return;
    const { address, lostAt } = this;
    const hadReplicas = this.replicated.has(this.history);
    const askedAt = now();
    this.inquiry = this.topology
      .rulesOutFailover({ address, connection, hadReplicas, lostFor: askedAt - lostAt })
      .catch(() => false)
      .then((confirmed) => {
        this.inquiry = undefined;
        if (this.lostAt !== lostAt) return;
        this.pause = confirmed ? undefined : (this.pause ?? new Pause(UNCONFIRMED));
        this.confirmedAt = askedAt;
      });
  }
}
