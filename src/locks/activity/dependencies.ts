// Which of this process's holds wait for which other locks.
import type { Grant, GrantHold } from '../../leases/grant.js';
import type { HoldState } from '../../leases/hold.js';
import { holdsAwaiting } from '../../ownership/index.js';
import { reservationId } from '../../waiting/line/reservations.js';
import type { Waiter } from '../../waiting/waiter.js';
import { MultiHold } from '../multi/multi-hold.js';

export interface LocalDependency {
  readonly grant: Grant;
  readonly waiter: Waiter;
  readonly endless: boolean;
}

const waitIds = new WeakMap<Waiter, string>();

export function waitIdOf(waiter: Waiter): string {
  let id = waitIds.get(waiter);
  if (!id)
    waitIds.set(waiter, (id = `${reservationId(waiter.startedAt)} ${waiter.target.store.ids.owner()}`));
  return id;
}

/** One for each grant whose holder awaits `waiter`. */
export function dependenciesOn(waiter: Waiter): LocalDependency[] {
  const { waitTime, signal } = waiter.terms;
  return holdsAwaiting(waiter.flow).flatMap(({ hold, surely }) => {
    const parts =
      (hold as HoldState) instanceof MultiHold ? (hold as MultiHold).members : [hold as GrantHold];
    return parts.map(({ grant, scoped, renewUntil }) => {
      // A bare hold may be released from elsewhere, and a reader is not all that a writer waits for.
      const kept = scoped && renewUntil === Infinity && grant.primitive.traits.ownership !== 'shared';
      return { grant, waiter, endless: surely && kept && waitTime === Infinity && !signal };
    });
  });
}
