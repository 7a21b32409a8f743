import type { Exchange } from '../redis/call.js';
import type { Hold, HoldState } from './hold.js';
import type { Subject } from './reporter.js';

/**
 * How a hold belongs to the flow that took it.
 * - exclusive: the holder's branches re-enter one at a time;
 * - shared: they re-enter side by side;
 * - non-reentrant: `currentHold()` finds it, but nothing re-enters.
 */
type Ownership = 'exclusive' | 'shared' | 'non-reentrant';

export interface LeaseTraits {
  /** Absent if its holds belong to no flow. */
  readonly ownership?: Ownership;
  /** Other clients can shorten even a fixed lease, so the watchdog restores it. */
  readonly restoresLease?: boolean;
  /** Its holds may be handed to another process, with `transfer`. */
  readonly transferable?: boolean;
}

/**
 * What a grant needs from its primitive. A reply is above zero if `owner` still had the grant, and `timeout`
 * is how long the request rides out an outage.
 */
export interface Leased extends Subject {
  readonly id: string;
  readonly traits: LeaseTraits;
  /** The lease that the watchdog keeps up, if it is not the client's. */
  readonly watchdogTimeout?: number;
  /** Never shortens the lease or recreates the grant. A lease of 0 only checks. */
  renew(owner: string, lease: number, timeout: number): Exchange;
  /** Stores the hold count, and renews. */
  recount(owner: string, count: number, lease: number, timeout: number): Exchange;
  /**
   * Stores the hold count, and cuts what is left of the lease to `lease`. Only for a primitive on one server:
   * once this is answered, no copy of it may still run.
   */
  shorten?(owner: string, count: number, lease: number, timeout: number): Exchange;
  /** A local waiter is about to take `kept` permits of it, so other clients need not be woken for those. */
  release(owner: string, kept: number, timeout: number): Exchange;
  /** Releases with no caller waiting for the answer. */
  undo(owner: string): void;
  /** Gives the entry of a grant that has ended here to a ticket, and gives that ticket. */
  transfer?(owner: string, reply: number, lease: number, timeout: number): Promise<string>;
  /** Makes the user's object, if it has more than a plain `Hold`. `reply` is Redis's reply to the attempt. */
  createHandle?(hold: HoldState, reply: number): Hold;
  onGrantStart?(): void;
  onGrantEnd?(owner: string): void;
  /** The lease of `owner` has run out. */
  onExpiry?(owner: string): void;
}
