import type { Engine } from '../core/engine.js';
import { LeasedPrimitive, type Traits } from '../core/primitive.js';
import turns from '../core/turns.lua';
import type { Exchange } from '../redis/call.js';
import { Script } from '../redis/scripts/script.js';
import fencedLock from './fenced-lock.lua';
import hash from './hash.lua';
import lock from './lock.lua';
import redLock from './red-lock.lua';

/** One script for the kinds that can share a line, so that their calls stay in order. */
export const lockScript = new Script(turns, hash, lock, fencedLock, redLock);

const RENEW = lockScript.operation('renew', { durable: true, urgent: true });
const CHECK = lockScript.operation('check', { urgent: true });
const ENTER = lockScript.operation('recount', { durable: true });
const EXIT = lockScript.operation('recount');

/** Which holders a lock object is about. The plain, fair and fenced locks of one name are one lock. */
export type Side = 'exclusive' | 'read' | 'write';

export function lockId(side: Side, name: string): string {
  return side[0] + name;
}

/** A lock that is a hash from owner to hold count. */
export abstract class HashPrimitive extends LeasedPrimitive {
  constructor(
    engine: Engine,
    traits: Traits,
    name: string,
    readonly side: Side = 'exclusive',
  ) {
    super(engine, traits, name, lockId(side, name));
  }

  renew(owner: string, lease: number, patience: number): Exchange {
    return this.run(lease > 0 ? RENEW : CHECK, [this.key], [this.field(owner), String(lease)], patience);
  }

  override recount(owner: string, count: number, lease: number, patience: number): Exchange {
    const args = [this.field(owner), String(lease), String(count)];
    return this.run(lease > 0 ? ENTER : EXIT, [this.key], args, patience);
  }

  protected field(owner: string): string {
    return owner;
  }
}
