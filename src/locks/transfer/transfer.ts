import { KeyConflictError, LockLostError } from '../../errors.js';
import { GONE } from '../../leases/lease.js';
import { replyOf } from '../../redis/call.js';
import type { LeasedPrimitive } from '../../waiting/primitive.js';
import { lockChannel } from '../hash/keys.js';
import { TRANSFER } from './operations.js';
import { ownerOfTicket, writeTicket } from './ticket.js';

/** Makes a new ticket the owner of a grant that has ended here, and gives that ticket. */
export async function transferGrant(
  lock: LeasedPrimitive,
  owner: string,
  reply: number,
  lease: number,
  timeout: number,
): Promise<string> {
  const { store, kind, name, key } = lock;
  const ticket = writeTicket({ kind, name, reply });
  const heir = ownerOfTicket(ticket);
  const args = [owner, heir, String(lease), lockChannel(key)];
  try {
    if (await replyOf(store.transport.run(TRANSFER, name, [key], args, timeout))) return ticket;
  } catch (error) {
    if (!(error instanceof KeyConflictError)) {
      // The holder has stopped, and nobody will see the ticket. Whichever of them Redis has can go.
      lock.undo(owner);
      lock.undo(heir);
      throw error;
    }
  }
  throw new LockLostError(name, GONE);
}
