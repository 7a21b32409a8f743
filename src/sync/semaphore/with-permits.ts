import type { GrantHold } from '../../leases/grant.js';
import { whileHolding } from '../../leases/scope.js';
import type { Terms } from '../../options.js';
import { runWithPermits } from '../../ownership/index.js';
import type { LeasedPermits } from './permits.js';

/** Runs `fn` with `permits`, and always releases them. Rejects if they stay busy. */
export async function withPermits<T>(
  permits: LeasedPermits,
  terms: Terms,
  fn: (hold: GrantHold) => T,
): Promise<Awaited<T>> {
  const { coordinator } = permits.counted.counter.services;
  const hold = (await coordinator.request(permits, terms)) as GrantHold | false;
  if (!hold) throw await permits.counted.counter.timeoutError(terms.waitTime);
  return await whileHolding(hold, () => runWithPermits(permits.id, hold, () => fn(hold)));
}
