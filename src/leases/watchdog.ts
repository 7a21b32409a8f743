import { KeyConflictError } from '../errors.js';
import { Alarm, type Alarms } from '../util/alarms.js';
import { now, setTimeout } from '../util/time.js';
import { GONE, type Grant } from './grant.js';

/** How many grants are visited before other work may run. */
const SLICE = 512;
/** Lets Redis keep up. A backlog of calls would survive into garbage collections, and make them long. */
const SLICE_PAUSE = 4;

/** Renews all of a client's grants together, three times per lease. Its alarm is set while there are any. */
export class Watchdog extends Alarm {
  readonly interval: number;
  /** Grants to check once their renewal is answered, since that answer may be older than the reason to check. */
  private readonly toCheckAgain = new WeakSet<Grant>();

  constructor(
    private readonly alarms: Alarms,
    watchdogTimeout: number,
    private readonly allGrants: () => Grant[],
  ) {
    super();
    this.interval = watchdogTimeout / 3;
  }

  ring(): void {
    this.alarms.set(this, now() + this.interval);
    this.visitAll((grant) => this.renew(grant));
  }

  checkAll(): void {
    this.visitAll((grant) => this.check(grant));
  }

  /** Asks Redis whether it still has the grant, as of now. */
  check(grant: Grant): void {
    if (grant.renewal) this.toCheckAgain.add(grant);
    else this.renew(grant);
  }

  /** A fixed lease is only checked. */
  renew(grant: Grant): void {
    if (grant.ended || grant.renewal) return;
    const lease = neededLease(grant);
    // The request never gives up by itself: the grant's deadline cancels it.
    const renewal = (grant.renewal = grant.primitive.renew(grant.owner, lease, Infinity));
    renewal.listen(
      (reply) => {
        grant.renewal = undefined;
        grant.confirm(reply, renewal, lease);
        if (this.toCheckAgain.delete(grant)) this.renew(grant);
      },
      (error) => {
        grant.renewal = undefined;
        if (error instanceof KeyConflictError) grant.lose(GONE, error);
      },
    );
  }

  private visitAll(visit: (grant: Grant) => void): void {
    const grants = this.allGrants();
    const pause = Math.min(SLICE_PAUSE, this.interval * 0.3 * (SLICE / grants.length));
    const visitFrom = (from: number): void => {
      const end = Math.min(from + SLICE, grants.length);
      for (let at = from; at < end; at++) visit(grants[at]!);
      if (end < grants.length) setTimeout(visitFrom, pause, end).unref();
    };
    visitFrom(0);
  }
}

function neededLease(grant: Grant): number {
  const time = now();
  let lease = grant.primitive.traits.restoresLease ? Math.max(Math.ceil(grant.leaseLeft(time)), 0) : 0;
  for (const hold of grant.holds) lease = Math.max(lease, hold.neededLease(time));
  return lease;
}
