import type { Engine } from '../core/engine.js';
import type { GrantHold } from '../core/grant-hold.js';
import { BaseHold, type HoldWatcher, type LockIdentity } from '../core/hold.js';
import type { Subject } from '../core/reporter.js';
import type { LockLostError } from '../errors.js';
import { noop } from '../util/noop.js';
import { now } from '../util/time.js';

/** Reports the first loss among them, once all are released. */
export function releaseAll(holds: readonly BaseHold[], done: (error?: LockLostError) => void = noop): void {
  let pending = holds.length;
  let loss: LockLostError | undefined;
  if (pending === 0) return done();
  const onReleased = (error?: LockLostError): void => {
    loss ??= error;
    if (--pending === 0) done(loss);
  };
  for (const hold of holds) hold.release(onReleased);
}

/** The holds on all members of a MultiLock. Losing one loses it, but the rest stay held until it is released. */
export class MultiHold extends BaseHold implements HoldWatcher {
  private byId: Map<string, GrantHold[]> | undefined;

  constructor(
    readonly subject: Subject & LockIdentity,
    private readonly members: readonly GrantHold[],
  ) {
    super(subject.engine, now());
    for (const member of members) member.watcher = this;
  }

  get innermost(): boolean {
    return this.members.every((member) => member.innermost);
  }

  verify(): void {
    if (this.state === 'held') for (const member of this.members) member.verify();
  }

  find(engine: Engine, id: string): GrantHold | undefined {
    // The other members' leases end a moment later. Re-entering one would prolong it, with nobody to release it.
    if (this.state === 'lapsed') return undefined;
    if (!this.byId) {
      this.byId = new Map();
      for (const member of this.members) {
        const { id: memberId } = member.grant.primitive;
        this.byId.set(memberId, [...(this.byId.get(memberId) ?? []), member]);
      }
    }
    return this.byId.get(id)?.find((member) => member.engine === engine);
  }

  isOf(lock: LockIdentity): boolean {
    return lock === this.subject || (lock.engine === this.engine && lock.id === this.subject.id);
  }

  async prolong(leaseTime: number): Promise<void> {
    await Promise.all(this.members.map((member) => member.prolong(leaseTime)));
  }

  ended(member: BaseHold, error?: LockLostError): void {
    if (!error || this.state !== 'held') return;
    this.lose(error, member.state === 'lapsed');
    this.reportLoss();
    // Nobody will release a hold that has lapsed, and an outer hold would keep these alive.
    if (member.state === 'lapsed') releaseAll(this.members.filter((each) => each.reentered));
  }

  protected letGo(done: (error?: LockLostError) => void): void {
    // A local waiter that gets the first member asks for the others at once, and must not find them busy.
    for (const { grant } of this.members) grant.leaving = grant.holds.length === 1;
    releaseAll(this.members, done);
    for (const { grant } of this.members) grant.leaving = false;
  }

  protected forget(): void {
    releaseAll(this.members);
  }
}
