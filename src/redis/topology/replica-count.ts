import { now } from '../../util/time.js';
import { infoField } from '../replies.js';

/** A replica reports to its primary every second. */
const SILENT_AFTER_SECONDS = 3;
/** A replica that is lost again this soon after its return, without acknowledging a write, was never back. */
const TRIAL_TIME = 3000;

/** A time for which fewer replicas acknowledge than could be promoted. */
export interface Shortfall {
  readonly since: number;
  readonly acknowledging: number;
}

/** Counts the replicas of one primary from INFO and WAIT. Addresses cannot tell them apart behind a proxy. */
export class ReplicaCount {
  /** How many keep up with the primary. */
  acknowledging = 0;
  /** The most that were ever seen to acknowledge. A reader such as `redis-cli --replica` never does. */
  mostSeen = 0;
  private latest: Shortfall | undefined;
  /** The primary's offset at the previous INFO, which a replica must reach to be counted again. */
  private target = 0;
  private returnedAt = -Infinity;

  readInfo(info: string): void {
    const online = (info.match(/^slave\d+:.*state=online.*$/gm) ?? []).map((line) => ({
      offset: Number(/offset=(\d+)/.exec(line)?.[1] ?? Infinity),
      silent: Number(/lag=(\d+)/.exec(line)?.[1]) >= SILENT_AFTER_SECONDS,
    }));
    const reporting = online.filter(({ silent }) => !silent);
    const caughtUp = reporting.filter(({ offset }) => offset >= this.target);
    this.mostSeen = Math.max(this.mostSeen, online.filter(({ offset }) => offset > 0).length);
    this.target = Number(infoField(info, 'master_repl_offset') ?? 0);
    this.set(Math.min(reporting.length, Math.max(this.acknowledging, caughtUp.length)));
  }

  /** WAIT asked for `needed` replicas, and `acks` answered. */
  readWait(needed: number, acks: number): void {
    this.mostSeen = Math.max(this.mostSeen, acks);
    if (acks >= this.acknowledging) {
      this.returnedAt = -Infinity;
    } else if (acks < needed) {
      // The previous INFO came before the write that was missed, so reaching its offset proves nothing.
      this.target = Infinity;
      this.set(acks);
    }
  }

  /** For a server whose INFO does not list its replicas: a WAIT has found that there are at least `acks`. */
  readProbe(acks: number): void {
    this.mostSeen = Math.max(this.mostSeen, acks);
    this.set(Math.max(this.acknowledging, acks));
  }

  /**
   * The same object until a further replica is lost. `listed` is how many the deployment has on record. A
   * primary with none at all is short too, since one may have been promoted before this client came.
   */
  shortfall(listed: number): Shortfall | undefined {
    const { acknowledging } = this;
    if (acknowledging < Math.max(listed, this.mostSeen, 1))
      return (this.latest ??= { since: now(), acknowledging });
    if (!this.onTrial) this.latest = undefined;
    return undefined;
  }

  private get onTrial(): boolean {
    return now() - this.returnedAt < TRIAL_TIME;
  }

  private set(count: number): void {
    if (count > this.acknowledging) this.returnedAt = now();
    // A slow replica catches up during each pause. Starting afresh each time, the pause would never end.
    const sameLoss = this.onTrial && count >= (this.latest?.acknowledging ?? 0);
    if (count < this.acknowledging && !sameLoss) this.latest = undefined;
    this.acknowledging = count;
  }
}
