const DRIFT_FACTOR = 0.01;
const DRIFT_MARGIN = 2;

/** When a holder must stop. Redis started the lease no earlier than `sentAt`, on a clock that may run fast. */
export function deadlineOf(sentAt: number, lease: number): number {
  return sentAt + lease * (1 - DRIFT_FACTOR) - DRIFT_MARGIN;
}

/** The watchdog's lease, cut short where less is enough to hold on for `remaining`. */
export function watchdogLease(watchdogTimeout: number, remaining: number): number {
  if (remaining <= 0) return 0;
  return Math.min(watchdogTimeout, Math.ceil((remaining + 2 * DRIFT_MARGIN) / (1 - DRIFT_FACTOR)));
}
