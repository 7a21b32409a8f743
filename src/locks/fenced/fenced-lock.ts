import { KeyConflictError } from '../../errors.js';
import type { Grant } from '../../leases/grant.js';
import { type Hold, HoldHandle, type HoldState } from '../../leases/hold.js';
import type { Flow } from '../../ownership/index.js';
import { type Exchange, replyOf } from '../../redis/call.js';
import { sideKeyOnly } from '../../redis/keys.js';
import { type LuaPart, luaPart, Script } from '../../redis/scripts/script.js';
import type { Attempt, Traits } from '../../waiting/primitive.js';
import type { Services } from '../../waiting/services.js';
import type { LockServices } from '../hash/admin.js';
import { lockScript } from '../hash/hash-lock.js';
import { tokenCounter } from '../hash/keys.js';
import { Lock } from '../lock.js';
import { ADMIT, PlainPrimitive } from '../plain/plain-lock.js';
import type { RLock } from '../rlock.js';
import fencedLock from './fenced-lock.lua';
import token from './token.lua';

export const FENCED: LuaPart = luaPart(fencedLock, ADMIT, luaPart(token));

const ACQUIRE = lockScript.operation('acquireFenced', FENCED, { grants: true });
const GET_TOKEN = new Script().operation('getToken', luaPart(token));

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
export interface FencedLock extends RLock<FencedHold> {
  /** The latest token that anyone was given, or null if there is none. A holder writes with its hold's own. */
  getToken(): Promise<number | null>;
}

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

  async latestToken(): Promise<number | null> {
    return (await replyOf(this.run(GET_TOKEN, sideKeyOnly(this.key, tokenCounter(this.key)), []))) || null;
  }

  createHandle(hold: HoldState, token: number): FencedHold {
    return new FencedHandle(hold, token);
  }
}

export class TokenLock extends Lock<FencedHold> implements FencedLock {
  readonly #primitive: FencedPrimitive;

  constructor(services: Services, name: string, reentrant: boolean) {
    const primitive = new FencedPrimitive(services, name);
    super(services, primitive, reentrant);
    this.#primitive = primitive;
  }

  getToken(): Promise<number | null> {
    return this.#primitive.latestToken();
  }
}
