import { KeyConflictError } from '../../errors.js';
import type { Grant } from '../../leases/grant.js';
import { type Hold, HoldHandle, type HoldState } from '../../leases/hold.js';
import type { Flow } from '../../ownership/index.js';
import type { Exchange } from '../../redis/call.js';
import { luaPart } from '../../redis/scripts/script.js';
import type { Attempt, Traits } from '../../waiting/primitive.js';
import type { LockServices } from '../hash/admin.js';
import { lockScript } from '../hash/hash-lock.js';
import { tokenCounter } from '../hash/keys.js';
import { ADMIT, PlainPrimitive } from '../plain/plain-lock.js';
import type { RLock } from '../rlock.js';
import fencedLock from './fenced-lock.lua';

const ACQUIRE = lockScript.operation('acquireFenced', luaPart(fencedLock, ADMIT), { grants: true });

const TRAITS: Traits = {
  kind: 'fenced',
  queue: 'exclusive',
  handOver: 'quiet',
  ownership: 'exclusive',
  transferable: true,
};

/** A hold on a {@link FencedLock}. */
export interface FencedHold extends Hold {
  /** Larger than every earlier holder's. Re-entry keeps it. Send it with each write to the resource. */
  readonly token: number;
}

/** A lock whose holds carry a rising token, with which a resource can refuse a holder that is out of date. */
export type FencedLock = RLock<FencedHold>;

class FencedHandle extends HoldHandle implements FencedHold {
  constructor(
    hold: HoldState,
    readonly token: number,
  ) {
    super(hold);
  }
}

export class FencedPrimitive extends PlainPrimitive {
  constructor(services: LockServices, name: string) {
    super(services, name, TRAITS);
  }

  override attempt(attempt: Attempt): Exchange {
    return this.run(ACQUIRE, [this.key, tokenCounter(this.key)], this.argumentsOf(attempt));
  }

  override checkEntry(_flow: Flow, held: Grant | undefined): void {
    // The outer hold has no token to share.
    if (held && held.primitive.traits !== TRAITS) throw new KeyConflictError(this.name);
  }

  createHandle(hold: HoldState, token: number): FencedHold {
    return new FencedHandle(hold, token);
  }
}
