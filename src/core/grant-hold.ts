import { type LockLostError, LockNotHeldError } from '../errors.js';
import type { Engine } from './engine.js';
import { startTracking, stopTracking } from '../ownership/flow.js';
import type { Grant } from './grant.js';
import { BaseHold, type LockIdentity } from './hold.js';
import { watchdogLease } from './lease.js';
import type { Terms } from '../options.js';
import type { Subject } from './reporter.js';

// A former holder must be recognized until it unlocks, or until none of its code can run any more.
const formerHolders = new FinalizationRegistry<LockIdentity>(dismiss);

function dismiss({ engine, id }: LockIdentity): void {
  engine.countFormerHolders(id, -1);
  stopTracking();
}

/** A hold on one grant: the first, or a re-entry. */
export class GrantHold extends BaseHold {
  /** Until when it wants the watchdog: 0 with a fixed lease. */
  readonly renewUntil: number;
  readonly scoped: boolean;
  readonly reentered: boolean;

  constructor(
    readonly grant: Grant,
    terms: Terms,
    time: number,
    outer?: GrantHold,
  ) {
    super(grant.primitive.engine, time);
    // A re-entry that hangs must not outlast the outer hold's maxHoldTime.
    const limit = Math.min(time + terms.maxHoldTime, outer?.renewUntil || Infinity);
    this.renewUntil = terms.leaseTime === undefined ? limit : 0;
    this.scoped = terms.scoped;
    this.reentered = outer !== undefined;
    if (this.tracked) startTracking();
  }

  get subject(): Subject {
    return this.grant.primitive;
  }

  get innermost(): boolean {
    return this.state !== 'held' || this.grant.holds.at(-1) === this;
  }

  get token(): number | undefined {
    return this.grant.primitive.kind === 'fenced' ? this.grant.token : undefined;
  }

  private get tracked(): boolean {
    const { ownership, kind } = this.grant.primitive.traits;
    // A run never re-enters, but `currentHold()` must find it.
    return ownership !== undefined || kind === 'once';
  }

  /** The lease that it wants from a renewal at `time`, or 0. */
  watchdogLease(time: number): number {
    return watchdogLease(this.engine.watchdogTimeout, this.renewUntil - time);
  }

  verify(): void {
    if (this.state === 'held') this.grant.verify();
  }

  find(engine: Engine, id: string): GrantHold | undefined {
    return this.isOf({ engine, id }) ? this : undefined;
  }

  isOf({ engine, id }: LockIdentity): boolean {
    return this.engine === engine && this.grant.primitive.id === id;
  }

  prolong(leaseTime: number): Promise<void> {
    if (this.state === 'released') throw new LockNotHeldError(this.subject.name);
    return this.grant.extend(leaseTime);
  }

  override lose(error: LockLostError, lapsed: boolean): void {
    super.lose(error, lapsed);
    if (!this.tracked) return;
    const { engine, id } = this.grant.primitive;
    engine.countFormerHolders(id, 1);
    formerHolders.register(this, { engine, id }, this);
  }

  protected letGo(done: (error?: LockLostError) => void): void {
    this.grant.release(this, done);
    if (this.tracked) stopTracking();
  }

  protected forget(): void {
    if (formerHolders.unregister(this)) dismiss(this.grant.primitive);
    this.grant.abandon(this);
  }
}
