import type { Holding } from './flow.js';
import { noteUntoldLoss } from './owner.js';
import { startTracking, stopTracking } from './tracking.js';

interface Record {
  readonly id: string;
  readonly hold: WeakRef<Holding>;
}

/**
 * The flows of one client that have lost a hold and not yet released it. They are still followed, so that
 * they cannot take the lock afresh and go on as if they had never been without it.
 */
export class FormerHolders {
  private readonly records = new Set<Record>();
  private readonly byHold = new WeakMap<Holding, Record>();
  private readonly counts = new Map<string, number>();
  /** A holder that never unlocks is forgotten when none of its code can run any more. */
  private readonly collected = new FinalizationRegistry<Record>((record) => this.drop(record));

  /** Whether a hold on the lock with this id is among them. */
  has(id: string): boolean {
    return this.counts.has(id);
  }

  /** `hold` has been lost or has lapsed. The holder of a lapsed one may lock afresh, and is not followed. */
  add(hold: Holding, id: string): void {
    if (hold.over) return noteUntoldLoss(hold);
    const record = { id, hold: new WeakRef(hold) };
    this.records.add(record);
    this.byHold.set(hold, record);
    this.counts.set(id, (this.counts.get(id) ?? 0) + 1);
    this.collected.register(hold, record);
    startTracking();
  }

  delete(hold: Holding): void {
    const record = this.byHold.get(hold);
    if (record) this.drop(record);
  }

  /** A closed client grants nothing, so nobody needs following. */
  clear(): void {
    for (const record of this.records) {
      const hold = record.hold.deref();
      if (hold) noteUntoldLoss(hold);
      this.drop(record);
    }
  }

  private drop(record: Record): void {
    if (!this.records.delete(record)) return;
    const count = this.counts.get(record.id)! - 1;
    if (count > 0) this.counts.set(record.id, count);
    else this.counts.delete(record.id);
    stopTracking();
  }
}
