import { type Exchange, replyOf } from '../redis/call.js';
import { Alarm, type Alarms } from '../util/alarms.js';
import { noop } from '../util/noop.js';
import { now } from '../util/time.js';
import { LeaseCuts } from './lease-cuts.js';
import type { Leased } from './leased.js';

export const GONE = 'Redis no longer has it (it was forced open, deleted, evicted or lost in a restart)';
const DRIFT_FACTOR = 0.01;
const DRIFT_MARGIN = 2;
/** A timer may be this late. */
const TIMER_SLACK = 1;
/** A release is worth this long even when the lease is about to end anyway. */
const MIN_RELEASE_TIMEOUT = 1000;

/** When a holder must stop. Redis started the lease no earlier than `sentAt`, on a clock that may run fast. */
export function deadlineOf(sentAt: number, lease: number): number {
  return sentAt + lease * (1 - DRIFT_FACTOR) - DRIFT_MARGIN;
}

/** The watchdog's lease, cut short where less is enough to hold on for `remaining`. */
export function watchdogLease(watchdogTimeout: number, remaining: number): number {
  if (remaining <= 0) return 0;
  return Math.min(watchdogTimeout, Math.ceil((remaining + 2 * DRIFT_MARGIN) / (1 - DRIFT_FACTOR)));
}

/** The timing of a grant: until when Redis is sure to keep it, as renewals and cuts move that. That is its alarm. */
export abstract class Lease extends Alarm {
  abstract readonly host: { readonly alarms: Alarms; readonly outageTimeout: number };
  abstract readonly primitive: Leased;
  abstract readonly owner: string;
  ended = false;
  /** The watchdog's request, while one is out. */
  renewal: Exchange | undefined = undefined;
  /** Times its renewals, if its primitive has a `watchdogTimeout` of its own. */
  renewalAlarm: Alarm | undefined = undefined;
  protected deadline = 0;
  /** The longest lease that any hold has asked for since it was last shortened. */
  protected longestLease = 0;
  private cuts: LeaseCuts | undefined = undefined;

  abstract lose(reason: string): void;
  /** Whether a hold still wants a lease this long. */
  protected abstract isAskedFor(lease: number): boolean;

  leaseLeft(time: number): number {
    return this.deadline - time;
  }

  postponeDeadline(deadline: number): void {
    if (deadline <= this.deadline) return;
    this.deadline = deadline;
    this.host.alarms.set(this, deadline - TIMER_SLACK);
  }

  verify(): void {
    if (now() >= this.deadline) this.ring();
  }

  /** With a lease of 0, it only finds out whether Redis still has the grant. */
  async extend(lease: number): Promise<void> {
    this.longestLease = Math.max(this.longestLease, lease);
    const exchange = this.primitive.renew(this.owner, lease, this.timeout());
    try {
      this.confirm(await replyOf(exchange), exchange, lease);
    } catch (error) {
      this.verify();
      if (!this.ended) throw error;
    }
  }

  /** Takes in Redis's answer to any request that renews. */
  confirm(reply: number, { sentAt }: Exchange, lease: number): void {
    if (this.ended) return;
    if (reply <= 0) return this.lose(GONE);
    const certain = this.cuts?.limit(sentAt, lease) ?? lease;
    this.postponeDeadline(deadlineOf(sentAt, certain));
    if (certain < lease) this.cuts!.afterAll(() => this.renewAgain(lease));
  }

  /** Begins a cut to `lease` from now. Gives what to call when Redis has answered. */
  protected beginCut(lease: number): () => void {
    this.longestLease = lease;
    // Before Redis hears of it, so that the deadline never outlasts the key.
    this.deadline = Math.min(this.deadline, deadlineOf(now(), lease));
    this.host.alarms.set(this, this.deadline - TIMER_SLACK);
    return (this.cuts ??= new LeaseCuts()).begin(lease);
  }

  protected end(): void {
    this.ended = true;
    this.keepAlive(false);
    this.renewal?.cancel();
    this.host.alarms.clear(this);
    if (this.renewalAlarm) this.host.alarms.clear(this.renewalAlarm);
  }

  /** How long a request about it rides out an outage. */
  protected timeout(): number {
    return Math.min(this.host.outageTimeout, Math.max(this.deadline - now(), MIN_RELEASE_TIMEOUT));
  }

  private renewAgain(lease: number): void {
    if (!this.ended && this.isAskedFor(lease)) this.extend(lease).catch(noop);
  }
}
