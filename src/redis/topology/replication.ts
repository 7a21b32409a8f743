import type { Warner } from '../../events.js';
import { now } from '../../util/time.js';
import type { Connection } from '../connection/connection.js';
import { isPlainlyForbidden, LastingFault, Pause } from '../faults.js';
import { infoField } from '../replies.js';
import { ReplicaCount, type Shortfall } from './replica-count.js';
import type { Topology } from './topology.js';

export const WAIT_TIMEOUT = 1000;
const PROBE_TIMEOUT = '100';
const UNCONFIRMED = 'a replica does not answer, and it is not yet ruled out that it has replaced the primary';

/** How many replicas must have a grant. `'auto'` means all of them. */
export type ReplicaAck = 'auto' | number;

/** Where to learn how many replicas there are: INFO, WAIT, or nowhere. */
type Source = 'info' | 'wait' | 'none';

function sourceFor(info: string): Source {
  // MemoryDB answers a write once it is in the log that its replicas follow.
  if (infoField(info, 'os')?.includes('MemoryDB')) return 'none';
  // Upstash's INFO leaves replication out, and that of ElastiCache Serverless describes no real server.
  return infoField(info, 'role') === undefined || infoField(info, 'run_id') === '0' ? 'wait' : 'info';
}

/** Decides what makes a write on one primary count: how many replicas must have it, or that nothing can. */
export class Replication {
  acksNeeded: number;
  source: Source = 'none';
  private count = new ReplicaCount();
  /** By replication id, since an address can lead back to a deposed primary. */
  private readonly counts = new Map<string | undefined, ReplicaCount>();
  private shortfall: Shortfall | undefined;
  /** Until when the deployment has ruled out that a missing replica replaced the primary. */
  private confirmedUntil = Infinity;
  private reason = new Pause(UNCONFIRMED, 2 * WAIT_TIMEOUT);
  private confirming: Promise<void> | undefined;

  constructor(
    private readonly address: string,
    private readonly setting: ReplicaAck,
    private readonly topology: Topology,
    private readonly warner: Warner,
  ) {
    this.acksNeeded = setting === 'auto' ? 0 : setting;
  }

  /** Set while the primary may have been cut off and replaced, so that no write on it counts. */
  get pause(): Pause | undefined {
    return this.confirmedUntil === Infinity || now() < this.confirmedUntil ? undefined : this.reason;
  }

  /** Takes the whole of INFO, from a new connection. */
  async start(info: string, connection: Connection): Promise<void> {
    if (this.setting === 'auto') this.source = sourceFor(info);
    await this.read(info, connection);
    await this.confirming;
  }

  /** Takes INFO's replication section. */
  async read(info: string, connection: Connection): Promise<void> {
    if (this.source === 'none') return;
    const id = infoField(info, 'master_replid');
    const count = (this.count = this.counts.get(id) ?? new ReplicaCount());
    this.counts.set(id, count);
    if (this.source === 'info') count.readInfo(info);
    else await this.probe(connection);
    this.update(connection);
  }

  /** Gives the reason, if what the connection has written so far does not count. */
  async awaitReplicas(connection: Connection): Promise<Error | undefined> {
    const { acksNeeded: needed, count } = this;
    let acks: number;
    try {
      acks = await connection.send<number>('wait', [String(needed), String(WAIT_TIMEOUT)]);
    } catch (error) {
      if (!isPlainlyForbidden(error as Error)) return connection.fault ?? new Error((error as Error).message);
      if (this.setting === 'auto') return void this.giveUp('WAIT');
      return new LastingFault(`replicaAck: ${needed} needs WAIT, which the server refuses`, { cause: error });
    }
    count.readWait(needed, acks);
    if (acks < needed) this.update(connection);
    // A replica may have joined since WAIT was sent.
    const required = Math.max(needed, this.acksNeeded);
    if (acks >= required) return this.pause;
    return this.pause ?? new Error(`${acks} of ${required} required replicas acknowledged the write`);
  }

  /** Goes on without replicas, until a new connection finds that the server allows `command`. */
  giveUp(command: 'INFO' | 'WAIT'): void {
    if (this.setting !== 'auto') return;
    this.source = 'none';
    this.acksNeeded = 0;
    this.shortfall = undefined;
    this.confirmedUntil = Infinity;
    this.warn(`Redis refuses ${command}`, 'Allow INFO and WAIT');
  }

  private async probe(connection: Connection): Promise<void> {
    const { count } = this;
    try {
      count.readProbe(
        await connection.send<number>('wait', [String(count.acknowledging + 1), PROBE_TIMEOUT]),
      );
      if (count.mostSeen === 0) this.warn('Redis lists no replicas and none answers WAIT', 'Add a replica');
    } catch (error) {
      if (!isPlainlyForbidden(error as Error)) throw error;
      this.giveUp('WAIT');
    }
  }

  private update(connection: Connection): void {
    if (this.source === 'none') return;
    this.acksNeeded = this.count.acknowledging;
    const shortfall = this.count.shortfall(this.topology.replicaCountOf(this.address));
    if (shortfall !== this.shortfall) this.confirmedUntil = shortfall ? 0 : Infinity;
    this.shortfall = shortfall;
    // Sentinel's confirmation expires, so it is refreshed at each check and a busy client never lacks one.
    if (!shortfall || this.confirmedUntil === Infinity) return;
    this.confirming ??= this.confirm(shortfall, connection);
  }

  private async confirm(shortfall: Shortfall, connection: Connection): Promise<void> {
    const { address, topology } = this;
    const { acknowledging, mostSeen } = this.count;
    const askedAt = now();
    const objection = await topology
      .confirmPrimary({ address, connection, acknowledging, mostSeen, lostFor: askedAt - shortfall.since })
      .catch((error: Error) => new Pause(`${UNCONFIRMED} (${error.message})`, this.reason.duration));
    this.confirming = undefined;
    if (this.shortfall !== shortfall) return;
    this.confirmedUntil = objection ? 0 : askedAt + topology.confirmationTtl;
    this.reason = objection ?? this.reason;
  }

  private warn(cause: string, remedy: string): void {
    this.warner.warnOnce({
      code: 'REPLICA_ACK_UNAVAILABLE',
      message:
        `${cause}, so grants are not confirmed by a replica and a failover can lose a lock. ` +
        `${remedy}, or set replicaAck: 0 to accept that.`,
    });
  }
}
