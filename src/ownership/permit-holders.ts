// Which permits the calling code runs under. Permits have no owner and are never re-entered, so this only decides
// who may overtake other waiters, or acquire while the client closes.
// Unlike locks, they also work where there are no promise hooks.
import { type Entry, type Holding, withEntry } from './flow.js';
import { canTrack, currentFlow, mark, runIn, startTracking, stopTracking } from './tracking.js';

class PermitEntry implements Entry {
  readonly hold = undefined;
  pending = false;

  constructor(
    readonly id: string,
    readonly permits: Holding[],
  ) {}

  get hasPermits(): boolean {
    return this.permits.some((permit) => permit.state === 'held');
  }

  get over(): boolean {
    return !this.pending && !this.hasPermits;
  }
}

/** Whether the caller holds permits of the semaphore `id`. Without promise hooks, any caller may. */
export function holdsPermits(id: string): boolean {
  for (let frame = currentFlow(); frame; frame = frame.parent) {
    const { entry } = frame;
    if (entry instanceof PermitEntry && entry.id === id && entry.hasPermits) return true;
  }
  return !canTrack();
}

/** Runs `fn` as the holder of `permit`. */
export function runWithPermits<T>(id: string, permit: Holding, fn: () => T): T {
  return runIn(withEntry(currentFlow(), new PermitEntry(id, [permit])), fn);
}

/** Whoever awaits the result holds the permits that `acquire` has put in `held`. */
export function continueWithPermits<T>(id: string, acquire: (held: Holding[]) => Promise<T>): Promise<T> {
  const entry = new PermitEntry(id, []);
  const run = async (): Promise<T> => {
    entry.pending = true;
    startTracking();
    try {
      return await acquire(entry.permits);
    } finally {
      entry.pending = false;
      stopTracking();
    }
  };
  const promise = run();
  mark(promise, entry);
  return promise;
}
