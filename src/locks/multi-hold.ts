import type { Engine } from '../core/engine.js';
import type { GrantHold } from '../core/grant-hold.js';
import { BaseHold, type HoldWatcher } from '../core/hold.js';
import type { Subject } from '../core/reporter.js';
import type { LockLostError } from '../errors.js';
import { now } from '../util/time.js';

/** Releases all, last first, and gives the first loss among them. */
export async function unlockAll(holds: readonly BaseHold[]): Promise<LockLostError | undefined> {
  const results = await Promise.allSettled(holds.toReversed().map((hold) => hold.unlock()));
  return results.find((result) => result.status === 'rejected')?.reason as LockLostError | undefined;
}

/** The holds on all members of a MultiLock. Losing one loses it, but the rest stay held until it is released. */
export class MultiHold extends BaseHold implements HoldWatcher {
  private byId: Map<string, GrantHold[]> | undefined;

  constructor(
    engine: Engine,
    readonly subject: Subject,
    private readonly id: string,
    private readonly members: readonly GrantHold[],
  ) {
    super(engine, now());
    for (const member of members) member.watcher = this;
  }

  get innermost(): boolean {
    return this.members.every((member) => member.innermost);
  }

  verify(): void {
    if (this.state === 'held') for (const member of this.members) member.verify();
  }

  find(engine: Engine, id: string): GrantHold | undefined {
    if (!this.byId) {
      this.byId = new Map();
      for (const member of this.members) {
        const { id: memberId } = member.grant.primitive;
        this.byId.set(memberId, [...(this.byId.get(memberId) ?? []), member]);
      }
    }
    return this.byId.get(id)?.find((member) => member.engine === engine);
  }

  isOf(engine: Engine, id: string): boolean {
    return this.engine === engine && this.id === id;
  }

  async prolong(leaseTime: number): Promise<void> {
    await Promise.all(this.members.map((member) => member.prolong(leaseTime)));
  }

  ended(member: BaseHold, error?: LockLostError): void {
    if (!error || this.state !== 'held') return;
    this.lose(error, member.state === 'lapsed');
    this.reportLoss();
    // Nobody will release a hold that has lapsed, and an outer hold would keep these alive.
    if (member.state === 'lapsed') void unlockAll(this.members.filter((each) => each.reentered));
  }

  protected letGo(done: (error?: LockLostError) => void): void {
    void unlockAll(this.members).then(done);
  }

  protected forget(): void {
    void unlockAll(this.members);
  }
}
