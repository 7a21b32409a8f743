import type { Terms } from '../options.js';
import { type Flow, stopTracking } from '../ownership/flow.js';
import type { Alarms } from '../util/alarms.js';
import { ChurnMap } from '../util/churn-map.js';
import { now } from '../util/time.js';
import { deadlineOf, Grant, type GrantHold, type GrantHost, type GrantListener } from './grant.js';
import type { HoldState } from './hold.js';
import type { Leased } from './leased.js';
import type { Reporter } from './reporter.js';
import { Watchdog } from './watchdog.js';

/** An attempt that Redis granted. */
interface GrantedAttempt {
  readonly owner: string;
  readonly lease: number;
  readonly terms: Terms;
}

/** All that one client holds. */
export class Grants implements GrantHost {
  readonly watchdog: Watchdog;
  private readonly byId = new ChurnMap<Grant[]>();
  /** For each id, the lost holds whose holders have not yet released them. */
  private readonly lostCounts = new Map<string, number>();
  /** A holder that never releases is forgotten once none of its code can run any more. */
  private readonly lostHolds = new FinalizationRegistry<string>((id) => this.dropLost(id));

  constructor(
    readonly alarms: Alarms,
    readonly reporter: Reporter,
    readonly watchdogTimeout: number,
    readonly outageTimeout: number,
    readonly listener: GrantListener,
  ) {
    this.watchdog = new Watchdog(alarms, watchdogTimeout, () => this.all());
  }

  get isEmpty(): boolean {
    return this.byId.size === 0;
  }

  of(id: string): readonly Grant[] | undefined {
    return this.byId.get(id);
  }

  all(): Grant[] {
    return [...this.byId.values()].flat();
  }

  /** Records a grant and gives its first hold, or nothing if the answer came after the end of the lease. */
  open(primitive: Leased, attempt: GrantedAttempt, reply: number, sentAt: number): GrantHold | undefined {
    const time = now();
    const deadline = deadlineOf(sentAt, attempt.lease);
    if (time >= deadline) return undefined;
    const grant = new Grant(this, primitive, attempt.owner, reply);
    const hold = grant.addHold(attempt.terms, time);
    grant.postponeDeadline(deadline);
    if (this.isEmpty) this.alarms.set(this.watchdog, time + this.watchdog.interval);
    const group = this.byId.get(primitive.id);
    if (group) grant.index = group.push(grant) - 1;
    else this.byId.set(primitive.id, [grant]);
    primitive.onGrantStart?.();
    // What is left of the lease may not last until the watchdog's next round.
    if (time - sentAt > attempt.lease / 3) this.watchdog.renew(grant);
    return hold;
  }

  remove(grant: Grant): void {
    const { primitive } = grant;
    const group = this.byId.get(primitive.id)!;
    const last = group.pop()!;
    if (last !== grant) (group[grant.index] = last).index = grant.index;
    if (group.length === 0) this.byId.delete(primitive.id);
    if (this.isEmpty) this.alarms.clear(this.watchdog);
    primitive.onGrantEnd?.();
  }

  /** The innermost hold of `flow` on the lock `id`, unless it has been released or has lapsed. */
  findHold(flow: Flow, id: string): GrantHold | undefined {
    // The first test spares a search through a flow that may hold thousands of other locks.
    if (!flow || !(this.byId.get(id) || this.lostCounts.has(id))) return undefined;
    for (let frame: Flow = flow; frame; frame = frame.parent) {
      const hold = (frame.claim.hold as HoldState | undefined)?.find(id);
      hold?.verify();
      if (hold && !hold.over) return hold as GrantHold;
    }
    return undefined;
  }

  /** Makes the holders of `id` find out at once whether Redis still has their grants. */
  async check(id: string): Promise<void> {
    await Promise.allSettled((this.byId.get(id) ?? []).map((grant) => grant.extend(0)));
  }

  rememberLost(hold: GrantHold): void {
    const { id } = hold.subject;
    this.lostCounts.set(id, (this.lostCounts.get(id) ?? 0) + 1);
    this.lostHolds.register(hold, id, hold);
  }

  forgetLost(hold: GrantHold): void {
    if (this.lostHolds.unregister(hold)) this.dropLost(hold.subject.id);
  }

  private dropLost(id: string): void {
    const count = this.lostCounts.get(id)! - 1;
    if (count > 0) this.lostCounts.set(id, count);
    else this.lostCounts.delete(id);
    stopTracking();
  }
}
