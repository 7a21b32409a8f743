import type { Terms } from '../options.js';
import { type Flow, FormerHolders, holdIn } from '../ownership/index.js';
import type { Alarms } from '../util/alarms.js';
import { ChurnMap } from '../util/containers.js';
import { now } from '../util/time.js';
import { Grant, type GrantHold, type GrantHost, type GrantListener } from './grant.js';
import { deadlineOf } from './lease.js';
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
  readonly formerHolders = new FormerHolders();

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
    const all: Grant[] = [];
    for (const group of this.byId.values()) for (const grant of group) all.push(grant);
    return all;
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
    if (primitive.watchdogTimeout) this.watchdog.renewEvery(grant, primitive.watchdogTimeout / 3, sentAt);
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
    primitive.onGrantEnd?.(grant.owner);
  }

  /** The innermost hold on the lock `id` in a claim's flow, unless it has been released or has lapsed. */
  findHold(flow: Flow, id: string): GrantHold | undefined {
    // These tests spare a search through a flow that may hold thousands of other locks.
    if (!flow?.parent || !(this.byId.get(id) || this.formerHolders.has(id))) return undefined;
    return holdIn(flow, id) as GrantHold | undefined;
  }

  /** Makes the holders of `id` find out at once whether Redis still has their grants. */
  async check(id: string): Promise<void> {
    await Promise.allSettled((this.byId.get(id) ?? []).map((grant) => grant.extend(0)));
  }
}
