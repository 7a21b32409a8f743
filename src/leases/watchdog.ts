import { KeyConflictError } from '../errors.js';
import { Alarm, type Alarms } from '../util/alarms.js';
import { now, setTimeout } from '../util/time.js';
import type { Grant } from './grant.js';
import { GONE } from './lease.js';

/** Together these two keep the promise that a holder learns of a deletion within 2 s. */
const CHECK_INTERVAL = 1250;
const MIN_AGE_TO_CHECK = 400;
const MAX_CHECKS = 1000;
/** How many grants are visited before other work may run. */
const SLICE = 512;
/** Lets Redis keep up. A backlog of calls would survive into garbage collections, and make them long. */
const SLICE_PAUSE = 4;

class CallbackAlarm extends Alarm {
  constructor(readonly ring: () => void) {
    super();
  }
}

/**
 * Renews all of a client's grants together, three times per lease, and in between checks that Redis still has
 * them. Its alarm is set while there are any.
 */
export class Watchdog extends Alarm {
  /** The time between its rounds. */
  readonly interval: number;
  private readonly roundsPerRenewal: number;
  private rounds = 0;
  private nextToCheck = 0;
  /** Grants that were due for a renewal while an earlier request was out. */
  private readonly overdue = new WeakSet<Grant>();

  constructor(
    private readonly alarms: Alarms,
    watchdogTimeout: number,
    private readonly allGrants: () => Grant[],
  ) {
    super();
    this.roundsPerRenewal = Math.ceil(watchdogTimeout / 3 / CHECK_INTERVAL);
    this.interval = watchdogTimeout / 3 / this.roundsPerRenewal;
  }

  ring(): void {
    const time = now();
    // Counted from when it was due, or the delays of a busy event loop would add up between renewals.
    const missed = Math.floor((time - this.dueAt) / this.interval);
    this.alarms.set(this, this.dueAt + (missed + 1) * this.interval);
    this.rounds += missed + 1;
    if (this.rounds >= this.roundsPerRenewal) this.renewAll();
    else this.checkSome(time);
  }

  renewAll(): void {
    this.rounds = 0;
    const grants = this.allGrants();
    const pause = Math.min(
      SLICE_PAUSE,
      this.interval * this.roundsPerRenewal * 0.3 * (SLICE / grants.length),
    );
    const renewFrom = (from: number): void => {
      const end = Math.min(from + SLICE, grants.length);
      for (let at = from; at < end; at++) this.renew(grants[at]!);
      if (end < grants.length) setTimeout(renewFrom, pause, end).unref();
    };
    renewFrom(0);
  }

  /** Also finds out whether Redis has the grant as of now. A fixed lease is not prolonged. */
  renew(grant: Grant): void {
    if (grant.renewal) this.overdue.add(grant);
    else if (!grant.ended) this.send(grant, neededLease(grant));
  }

  /** For a grant with a `watchdogTimeout` of its own, which may be shorter than the client's. */
  renewEvery(grant: Grant, interval: number, from: number): void {
    const alarm = new CallbackAlarm(() => {
      this.alarms.set(alarm, now() + interval);
      this.renew(grant);
    });
    this.alarms.set((grant.renewalAlarm = alarm), from + interval);
  }

  private checkSome(time: number): void {
    const grants = this.allGrants();
    const count = Math.min(grants.length, MAX_CHECKS);
    for (let checked = 0; checked < count; checked++) {
      const grant = grants[this.nextToCheck++ % grants.length]!;
      if (!grant.renewal && time - grant.holds[0]!.acquiredAt >= MIN_AGE_TO_CHECK) this.send(grant, 0);
    }
  }

  private send(grant: Grant, lease: number): void {
    // The request never gives up by itself: the grant's deadline cancels it.
    const renewal = (grant.renewal = grant.primitive.renew(grant.owner, lease, Infinity));
    renewal.listen(
      (reply) => {
        grant.renewal = undefined;
        grant.confirm(reply, renewal, lease);
        if (this.overdue.delete(grant)) this.renew(grant);
      },
      (error) => {
        grant.renewal = undefined;
        if (error instanceof KeyConflictError) grant.lose(GONE, error);
        else if (this.overdue.delete(grant)) this.renew(grant);
      },
    );
  }
}

function neededLease(grant: Grant): number {
  const time = now();
  let lease = grant.primitive.traits.restoresLease ? Math.max(Math.ceil(grant.leaseLeft(time)), 0) : 0;
  for (const hold of grant.holds) lease = Math.max(lease, hold.neededLease(time));
  return lease;
}
