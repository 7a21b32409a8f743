import type { LockLostError } from '../../errors.js';
import type { GrantHold } from '../../leases/grant.js';
import { HoldState, type HoldWatcher, type OnReleased } from '../../leases/hold.js';
import type { Reporter } from '../../leases/reporter.js';
import { noteUntoldLoss } from '../../ownership/index.js';
import { noop } from '../../util/noop.js';
import { now } from '../../util/time.js';

/** Reports the first loss among them, once all are released. */
export function releaseAll(holds: readonly HoldState[], done: OnReleased = noop): void {
  let loss: LockLostError | undefined;
  // All are marked first: a local waiter that is handed one member asks for the others at once.
  const held = holds.filter((hold) => {
    const was = hold.beginRelease();
    if (was !== 'released') loss ??= hold.error;
    return was === 'held';
  });
  let pending = held.length;
  if (pending === 0) return done(loss);
  const onReleased: OnReleased = (error) => {
    loss ??= error;
    if (--pending === 0) done(loss);
  };
  for (const hold of held) hold.finishRelease(onReleased);
}

/** The holds on all members of a MultiLock. Losing one loses it, but the rest stay held until it is released. */
export class MultiHold extends HoldState implements HoldWatcher {
  private byId: Map<string, GrantHold> | undefined;

  constructor(
    reporter: Reporter,
    subject: HoldState['subject'],
    readonly members: readonly GrantHold[],
  ) {
    super(reporter, subject, now());
    for (const member of members) member.watcher = this;
  }

  get innermost(): boolean {
    return this.members.every((member) => member.innermost);
  }

  verify(): void {
    if (this.state === 'held') for (const member of this.members) member.verify();
  }

  find(id: string): HoldState | undefined {
    // The other members' leases end a moment later. Re-entering one would prolong it, with nobody to release it.
    if (this.state === 'lapsed') return undefined;
    this.byId ??= new Map(this.members.map((member) => [member.subject.id, member]));
    return this.byId.get(id) ?? (id === this.subject.id ? this : undefined);
  }

  async prolong(leaseTime: number): Promise<void> {
    await Promise.all(this.members.map((member) => member.prolong(leaseTime)));
  }

  ended(member: HoldState, error?: LockLostError): void {
    if (!error || this.state !== 'held') return;
    this.lose(error, member.state === 'lapsed');
    if (this.over) noteUntoldLoss(this);
    this.reportLoss();
    // Nobody will release a hold that has lapsed, and an outer hold would keep these alive.
    if (member.state === 'lapsed') releaseAll(this.members.filter((each) => each.reentered));
  }

  finishRelease(done: OnReleased): void {
    releaseAll(this.members, done);
  }

  protected discard(): void {
    releaseAll(this.members);
  }
}
