import type { Engine } from '../core/engine.js';
import { layout } from '../core/layout.js';
import type { Bid, Channel, Traits } from '../core/primitive.js';
import type { Exchange } from '../redis/call.js';
import { Script } from '../redis/scripts/script.js';
import fairLock from './fair-lock.lua';
import { HashPrimitive } from './hash-primitive.js';
import hash from './hash.lua';
import heartbeats from './heartbeats.lua';
import type { RLock } from './rlock.js';

const script = new Script(hash, heartbeats, fairLock);
const ACQUIRE = script.operation('acquire', { durable: true });
const RELEASE = script.operation('release');
const LEAVE = script.operation('leave');

const TRAITS: Traits = { kind: 'fair', queue: 'filed', ownership: 'exclusive' };

/** A lock that is granted strictly in order of arrival, across processes. `tryLock` never overtakes. */
export type FairLock = RLock;

/** @internal */
export class FairPrimitive extends HashPrimitive {
  constructor(engine: Engine, name: string) {
    super(engine, TRAITS, name);
  }

  attempt({ owner, lease, stance }: Bid): Exchange {
    return this.run(ACQUIRE, this.keys(), [owner, String(lease), layout.lockChannel(this.key), stance]);
  }

  release(owner: string, _kept: number, patience: number): Exchange {
    return this.run(RELEASE, this.keys(), [owner, layout.lockChannel(this.key)], patience);
  }

  leave(owner: string): void {
    this.run(LEAVE, this.keys(), [owner, layout.lockChannel(this.key)]);
  }

  channels(owner: string): Channel[] {
    return [this.channel(`${layout.lockChannel(this.key)}:${owner}`)];
  }

  private keys(): string[] {
    const { key } = this;
    return [key, layout.fairQueue(key), layout.fairTimeouts(key), layout.heartbeats(key)];
  }
}
