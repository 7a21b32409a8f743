import { ClientClosedError, LockLostError, quote, RedisUnavailableError } from '../../errors.js';
import type { GrantHold } from '../../leases/grant.js';
import { watchdogLease } from '../../leases/lease.js';
import type { Hold } from '../../leases/hold.js';
import { checkTerms, type LockOptions, type Terms, WAIT_FOR_EVER } from '../../options.js';
import { Claim, holdsAnything } from '../../ownership/index.js';
import { now } from '../../util/time.js';
import type { LeasedPrimitive } from '../../waiting/primitive.js';
import type { Services } from '../../waiting/services.js';
import { FairPrimitive } from '../fair/fair-lock.js';
import { FencedPrimitive } from '../fenced/fenced-lock.js';
import { lockChannel } from '../hash/keys.js';
import { PlainPrimitive } from '../plain/plain-lock.js';
import { ADOPT, RESTORE } from './operations.js';
import { ownerOfTicket, readTicket } from './ticket.js';

/** Options of {@link Client.adopt}. */
export type AdoptOptions = Omit<LockOptions, 'waitTime' | 'signal'>;

/** A hold that came from a ticket. */
export interface AdoptedHold extends Hold {
  /** A fenced lock's token, which is the same as before the transfer. */
  readonly token?: number;
}

const OPTIONS = ['leaseTime', 'maxHoldTime', 'label'];

function lockOf(services: Services, kind: string, name: string): LeasedPrimitive {
  if (kind === 'fair') return new FairPrimitive(services, name);
  return kind === 'fenced' ? new FencedPrimitive(services, name) : new PlainPrimitive(services, name);
}

function spent(name: string): LockLostError {
  const error = new LockLostError(name);
  // The usual advice, to stop and release, is for a caller that had the lock.
  error.message =
    `The ticket for ${quote(name)} has expired or has been adopted already, so others may have had the lock. ` +
    'Lock afresh, and check the state again.';
  return error;
}

/** It joins no queue: the lock is the ticket's, and this client's own waiters may be waiting for it. */
function take(
  { store, grants, coordinator }: Services,
  lock: LeasedPrimitive,
  from: string,
  reply: number,
  terms: Terms,
  isHolder: boolean,
  onHold: (hold: GrantHold) => void,
  onError: (error: Error) => void,
): void {
  const { name, key } = lock;
  if (!coordinator.mayWait(isHolder)) return onError(new ClientClosedError(name));
  const owner = lock.newOwner();
  const lease = terms.leaseTime ?? watchdogLease(grants.watchdogTimeout, terms.maxHoldTime);
  const giveBack = (error: Error): void => {
    // The caller never had the hold, so the ticket may serve the job's next attempt.
    store.transport.run(RESTORE, name, [key], [owner, from], store.cleanupTimeout);
    onError(error);
  };
  const call = store.transport.run(ADOPT, name, [key], [from, owner, String(lease), lockChannel(key)]);
  call.listen((adopted) => {
    if (!adopted) return onError(spent(name));
    if (!coordinator.mayWait(isHolder)) return giveBack(new ClientClosedError(name));
    const hold = grants.open(lock, { owner, lease, terms }, reply, call.sentAt);
    if (hold) return onHold(hold);
    giveBack(
      new RedisUnavailableError(name, new Error(`its answer took longer than the lease of ${lease} ms`)),
    );
  }, giveBack);
}

function claimTicket(services: Services, ticket: string, options?: AdoptOptions): Promise<AdoptedHold> {
  const { kind, name, reply } = readTicket(ticket);
  const terms = checkTerms(options, WAIT_FOR_EVER, OPTIONS);
  const lock = lockOf(services, kind, name);
  const startedAt = now();
  const context = services.grants.reporter.callerContext();
  return new Claim<AdoptedHold>(lock, undefined, (claim) => {
    const onHold = (hold: GrantHold): void => {
      hold.announce(context);
      services.coordinator.observer?.start();
      claim.grant(hold, hold.handle);
      services.grants.reporter.waited('acquired', lock, startedAt, context);
    };
    take(services, lock, ownerOfTicket(ticket), reply, terms, holdsAnything(claim.flow), onHold, (error) =>
      claim.fail(error),
    );
  }).promise;
}

/** Not an async function: the holder is whoever continues from the claim's own promise, as after `lock()`. */
export function adopt(services: Services, ticket: string, options?: AdoptOptions): Promise<AdoptedHold> {
  try {
    return claimTicket(services, ticket, options);
  } catch (error) {
    return Promise.reject(error as Error);
  }
}
