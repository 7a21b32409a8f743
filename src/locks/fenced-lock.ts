import type { Engine } from '../core/engine.js';
import type { Flow } from '../ownership/flow.js';
import type { Grant } from '../core/grant.js';
import type { Hold } from '../core/hold.js';
import { layout } from '../core/layout.js';
import type { Bid, Traits } from '../core/primitive.js';
import { KeyConflictError } from '../errors.js';
import type { Exchange } from '../redis/call.js';
import { lockScript } from './hash-primitive.js';
import { PlainPrimitive } from './lock.js';
import type { RLock } from './rlock.js';

const ACQUIRE = lockScript.operation('acquireFenced', { durable: true });

const TRAITS: Traits = { kind: 'fenced', queue: 'exclusive', handOver: 'quiet', ownership: 'exclusive' };

/** A hold on a {@link FencedLock}. */
export interface FencedHold extends Hold {
  /** Larger than every earlier holder's. Re-entry keeps it. Send it with each write to the resource. */
  readonly token: number;
}

/** A lock whose holds carry a rising token, with which a resource can refuse a holder that is out of date. */
export type FencedLock = RLock<FencedHold>;

/** @internal */
export class FencedPrimitive extends PlainPrimitive {
  constructor(engine: Engine, name: string) {
    super(engine, name, TRAITS);
  }

  override attempt(bid: Bid): Exchange {
    return this.run(ACQUIRE, [this.key, layout.token(this.key)], this.bidArguments(bid));
  }

  override checkEntry(_flow: Flow, held: Grant | undefined): void {
    // The outer hold has no token to share.
    if (held && held.primitive.traits !== TRAITS) throw new KeyConflictError(this.name);
  }
}
