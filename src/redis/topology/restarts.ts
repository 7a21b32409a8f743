import { now } from '../../util/time.js';
import type { Connection } from '../connection/connection.js';
import { ignoreLasting } from '../faults.js';
import { infoField } from '../replies.js';
import { SLOT_COUNT, tagOfSlot } from '../slots.js';
import type { Topology } from './topology.js';

/** Time for a holder's next check (2 s), to give up on a socket that stayed open (3 s), and to reconnect. */
export const RESTART_PAUSE = 5500;

/** One run of a Redis process, as this client last saw it. */
export interface ServerRun {
  readonly address: string;
  readonly runId: string;
  /** One of the slots that it served. */
  readonly slot: number | undefined;
  replicationIds: string[];
  heardAt: number;
}

/** A promoted replica has its former primary's id as its second. */
export function replicationIdsOf(info: string): string[] {
  return info.match(/(?<=^master_replid2?:)(?!0+$).+$/gm) ?? [];
}

/** The latest time at which the server can have started. INFO rounds both ends of the uptime down to a second. */
function startOf(info: string): number {
  const seconds = Number(infoField(info, 'uptime_in_seconds') ?? 0);
  const intoSecond = (Number(infoField(info, 'server_time_usec') ?? 0) / 1000) % 1000;
  return now() - Math.max(0, (seconds - 1) * 1000 + intoSecond);
}

/** Notices that a primary has restarted or was replaced by a stranger, and so may have forgotten its holders. */
export class Restarts {
  private readonly runs = new Map<string, ServerRun>();
  private readonly counts: number[] = [];

  constructor(
    private readonly topology: Topology,
    private readonly keyPrefix: string,
  ) {}

  countOf(slot: number): number {
    return this.counts[slot] ?? 0;
  }

  /**
   * Records the run that `info` describes. After a restart, `toldBy` is when every holder will have found out.
   * `unreachableAt` is when this client last tried the address in vain: no holder got through before that.
   */
  observe(
    address: string,
    runId: string,
    info: string,
    unreachableAt: number,
  ): { run: ServerRun; toldBy: number } {
    const primaries = this.topology.primaries();
    const previous = this.takePredecessor(address, primaries);
    const replicationIds = replicationIdsOf(info);
    const run = { address, runId, slot: primaries.get(address), replicationIds, heardAt: now() };
    this.runs.set(address, run);
    if (!previous || previous.runId === runId) return { run, toldBy: 0 };

    const startedAt = startOf(info);
    const ranAlongside = startedAt < previous.heardAt;
    // A primary that restarts from a snapshot keeps the id too, but it has never been sent anything as a replica.
    const promoted =
      replicationIds.some((id) => previous.replicationIds.includes(id)) &&
      (ranAlongside || Number(infoField(info, 'total_net_repl_input_bytes')) > 0);
    if (promoted) return { run, toldBy: 0 };

    for (let slot = 0; slot < (this.topology.clustered ? SLOT_COUNT : 1); slot++) {
      if (this.topology.primaryOf(slot) === address) this.counts[slot] = this.countOf(slot) + 1;
    }
    // Another server's uptime does not say when it took over.
    const inPlace = previous.address === address && !ranAlongside;
    return { run, toldBy: (inPlace ? Math.max(startedAt, unreachableAt) : now()) + RESTART_PAUSE };
  }

  /** When the pause ends that another client has announced on this server, or 0. */
  async readNotice(address: string, connection: Connection): Promise<number> {
    const ttl = await connection.send<number>('pttl', [this.noticeKey(address)]).catch(ignoreLasting);
    return ttl !== undefined && ttl > 0 ? now() + Math.min(ttl, RESTART_PAUSE) : 0;
  }

  /** Tells clients that never knew the old server, and so cannot see the restart. */
  async writeNotice(address: string, connection: Connection, ttl: number): Promise<void> {
    await connection
      .send('set', [this.noticeKey(address), '1', 'px', String(Math.ceil(ttl))])
      .catch(ignoreLasting);
  }

  private noticeKey(address: string): string {
    const tag = this.topology.clustered ? tagOfSlot(this.topology.primaries().get(address) ?? 0) : '';
    return `latchwork_restart:${tag}${this.keyPrefix}`;
  }

  /** The run that last served this address's keys. A primary that only gave it some slots does not count. */
  private takePredecessor(address: string, primaries: Map<string, number>): ServerRun | undefined {
    const earlier = [...this.runs.values()].filter(
      (run) =>
        run.address === address ||
        (!primaries.has(run.address) &&
          run.slot !== undefined &&
          this.topology.primaryOf(run.slot) === address),
    );
    for (const run of earlier) this.runs.delete(run.address);
    return earlier.sort((a, b) => b.heardAt - a.heardAt)[0];
  }
}
