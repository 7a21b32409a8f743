import type { Warner } from '../../events.js';
import { now } from '../../util/time.js';
import type { Connection } from '../connection/connection.js';
import type { Dialer } from '../connection/dialer.js';
import { warnOfEviction } from '../eviction.js';
import { isForbidden, isPlainlyForbidden, Pause } from '../faults.js';
import { infoField } from '../replies.js';
import { type ReplicaAck, Replication } from './replication.js';
import { replicationIdsOf, RESTART_PAUSE, type Restarts, type ServerRun } from './restarts.js';
import type { Topology } from './topology.js';

const CHECK_INTERVAL = 1000;
const CHECK_INTERVAL_WHEN_PAUSED = 100;
/** Where INFO is refused or lists no replicas. */
const SLOW_CHECK_INTERVAL = 30_000;
const RESTARTED = 'the server has restarted, and those who held locks on it may not know yet';

export interface PrimaryContext {
  readonly replicaAck: ReplicaAck;
  readonly topology: Topology;
  readonly restarts: Restarts;
  readonly dialer: Dialer;
  readonly warner: Warner;
}

/** The connections to one primary's address, and what INFO says of the server behind it. */
export class Primary {
  readonly replication: Replication;
  private run: ServerRun | undefined;
  private replicationId: string | undefined;
  private grantsResumeAt = 0;
  private readonly restarted = new Pause(RESTARTED, RESTART_PAUSE);
  private checkedAt = 0;
  private checkInterval = CHECK_INTERVAL;
  private readonly connections = new Set<Connection>();

  constructor(
    private readonly address: string,
    private readonly context: PrimaryContext,
  ) {
    this.replication = new Replication(address, context.replicaAck, context.topology, context.warner);
  }

  get runId(): string | undefined {
    return this.run?.runId;
  }

  /** Set while nothing may be granted, though holds are renewed. */
  restartPause(time: number): Pause | undefined {
    return time < this.grantsResumeAt ? this.restarted : undefined;
  }

  dial(): Connection {
    const { dialer, topology } = this.context;
    const connection = dialer.dial(topology.optionsFor(this.address));
    this.connections.add(connection);
    void connection.ended.then(() => this.connections.delete(connection));
    return connection;
  }

  disconnect(except?: Connection): void {
    const reason = new Error('the primary has changed');
    for (const connection of this.connections) if (connection !== except) connection.end(reason);
  }

  /** Learns what a new connection leads to, before any call is sent on it. */
  async handshake(connection: Connection, unreachableAt: number): Promise<void> {
    const { restarts } = this.context;
    const [info, announced] = await Promise.all([
      connection.send<string>('info', []).catch((error: Error) => {
        if (!isForbidden(error)) throw error;
      }),
      restarts.readNotice(this.address, connection),
    ]);
    this.checkedAt = now();
    this.grantsResumeAt = Math.max(this.grantsResumeAt, announced);
    if (info === undefined) return this.doWithoutInfo();
    this.checkReplicationId(info, connection);
    this.checkRole(info, connection);
    warnOfEviction(info, this.context.warner);
    this.checkRun(info, unreachableAt);
    const unannounced = this.grantsResumeAt > Math.max(now(), announced + CHECK_INTERVAL_WHEN_PAUSED);
    if (unannounced) await restarts.writeNotice(this.address, connection, this.grantsResumeAt - now());
    await this.replication.start(info, connection);
    this.checkInterval = this.replication.source === 'wait' ? SLOW_CHECK_INTERVAL : CHECK_INTERVAL;
  }

  /** Sends INFO ahead of a batch now and then, so that an idle client needs no timer to notice a change. */
  checkIfDue(connection: Connection, time: number): void {
    const interval = this.replication.pause ? CHECK_INTERVAL_WHEN_PAUSED : this.checkInterval;
    if (time - this.checkedAt >= interval) this.check(connection, time);
  }

  /** Sends INFO now. If it shows another server, the connection ends before any later reply is read. */
  check(connection: Connection, time: number): void {
    if (time === this.checkedAt) return;
    this.checkedAt = time;
    this.context.topology.probe?.();
    connection
      .send<string>('info', ['replication'])
      .then((info) => {
        // Behind a proxy, a socket can outlive its server.
        if (!connection.fault && infoField(info, 'master_replid') !== this.replicationId) this.disconnect();
        this.checkRole(info, connection);
        if (this.run) Object.assign(this.run, { replicationIds: replicationIdsOf(info), heardAt: now() });
        return this.replication.read(info, connection);
      })
      .catch((error: Error) => isPlainlyForbidden(error) && this.doWithoutInfo());
  }

  private doWithoutInfo(): void {
    this.checkInterval = SLOW_CHECK_INTERVAL;
    this.replication.giveUp('INFO');
  }

  private checkReplicationId(info: string, connection: Connection): void {
    const id = infoField(info, 'master_replid');
    if (connection.fault || id === this.replicationId) return;
    // The address may have moved to a promoted replica, with older sockets still on the deposed primary.
    if (this.replicationId !== undefined) this.disconnect(connection);
    this.replicationId = id;
  }

  /** Throws unless the connection still leads to the primary. */
  private checkRole(info: string, connection: Connection): void {
    if (connection.fault) throw connection.fault;
    if (infoField(info, 'role') !== 'slave') return;
    const fault = new Error('READONLY the server is a replica, not the primary');
    connection.end(fault);
    throw fault;
  }

  private checkRun(info: string, unreachableAt: number): void {
    const runId = infoField(info, 'run_id');
    this.run = undefined;
    // Every ElastiCache Serverless cache gives 0.
    if (!runId || /^0+$/.test(runId)) return;
    const { run, toldBy } = this.context.restarts.observe(this.address, runId, info, unreachableAt);
    this.run = run;
    this.grantsResumeAt = Math.max(this.grantsResumeAt, toldBy);
  }
}
