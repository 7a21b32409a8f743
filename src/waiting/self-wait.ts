import { quote } from '../errors.js';
import type { GrantHold } from '../leases/grant.js';
import type { Grants } from '../leases/grants.js';
import { now } from '../util/time.js';
import { LeasedPrimitive, type Primitive } from './primitive.js';
import type { Waiter } from './waiter.js';

const SUSPICIOUS_WAIT = 5000;

function localBlocker(grants: Grants, primitive: Primitive): GrantHold | undefined {
  if (!(primitive instanceof LeasedPrimitive) || !primitive.traits.ownership) return undefined;
  return primitive.blockedBy.map((id) => grants.of(id)?.[0]?.holds[0]).find(Boolean);
}

/**
 * A long wait for one unchanged hold of the same client is often a re-entry that was not recognized. Warns
 * if this is one, and otherwise tells how soon it would be.
 */
export function untilSelfWait(
  grants: Grants,
  { target, startedAt }: Waiter,
  hold = localBlocker(grants, target),
): number {
  if (!hold) return Infinity;
  const { name } = target;
  const left = Math.max(startedAt, hold.acquiredAt) + SUSPICIOUS_WAIT - now();
  if (left > 0) return left;
  grants.reporter.warnOnce({
    code: 'SELF_WAIT',
    name,
    message:
      `A caller has waited ${SUSPICIOUS_WAIT / 1000} s for ${quote(name)}, which this client holds. ` +
      'If it is meant to be the holder: only the flow that awaited lock() re-enters, not a timer, a callback ' +
      'or the caller of a helper that has returned. Use withLock, hold.run or client.bind.',
  });
  return Infinity;
}
